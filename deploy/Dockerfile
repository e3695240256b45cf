# One image for coordinators and providers. From the repository's root:
#   docker build -f deploy/Dockerfile -t fedvol:0.3.0 .
FROM python:3.11-slim-bookworm AS build
# Extras, in pip's brackets: --build-arg EXTRAS=[dask]
ARG EXTRAS=
COPY . /src
RUN python -m venv /opt/fedvol && /opt/fedvol/bin/pip install --no-cache-dir "/src${EXTRAS}"

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 fedvol \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/fedvol --shell /usr/sbin/nologin fedvol \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/fedvol /var/lib/fedvol-console /invitations
COPY --from=build /opt/fedvol /opt/fedvol
ENV PATH=/opt/fedvol/bin:$PATH FEDVOL_STATE=/var/lib/fedvol/provider
USER 10001:10001
WORKDIR /var/lib/fedvol
VOLUME /var/lib/fedvol
EXPOSE 7433
ENTRYPOINT ["fedvol"]
CMD ["serve", "--state", "/var/lib/fedvol/coordinator", "--listen", "0.0.0.0:7433"]
