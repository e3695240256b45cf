# A coordinator and three providers that value the made-up tables in example/.
#   docker compose -f deploy/compose.yaml up --build
name: fedvol

x-fedvol: &fedvol
  # Each service builds the same image, from the cache, so that none tries to pull it.
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-provider: &provider
  <<: *fedvol
  depends_on:
    study:
      condition: service_completed_successfully

services:
  coordinator:
    <<: *fedvol
    command:
      - serve
      - --state=/var/lib/fedvol/coordinator
      - --listen=0.0.0.0:7433
      - --address=coordinator:7433
      - --metrics=127.0.0.1:9433
    volumes:
      - coordinator:/var/lib/fedvol
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection('127.0.0.1:9433'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)
      interval: 5s
      start_period: 30s
    restart: unless-stopped
    stop_grace_period: 60s

  # The operator, who calls the coordinator on its loopback address. It runs once.
  study:
    <<: *fedvol
    entrypoint: [sh, -c]
    command:
      - >-
        test -e /invitations/north.invite ||
        fedvol study create /example/study.toml
        --state=/var/lib/fedvol/coordinator --invitations=/invitations
    network_mode: service:coordinator
    volumes:
      - coordinator:/var/lib/fedvol:ro
      - invitations:/invitations
      - ./example/study.toml:/example/study.toml:ro
    depends_on:
      coordinator:
        condition: service_healthy

  # These share one folder of invitations. A real provider is sent only its own.
  north:
    <<: *provider
    command: [join, /invitations/north.invite, /example/north.csv, --yes, --trust-coordinator]
    volumes:
      - north:/var/lib/fedvol
      - invitations:/invitations:ro
      - ./example/north.csv:/example/north.csv:ro

  south:
    <<: *provider
    command: [join, /invitations/south.invite, /example/south.csv, --yes, --trust-coordinator]
    volumes:
      - south:/var/lib/fedvol
      - invitations:/invitations:ro
      - ./example/south.csv:/example/south.csv:ro

  east:
    <<: *provider
    command: [join, /invitations/east.invite, /example/east.csv, --yes, --trust-coordinator]
    volumes:
      - east:/var/lib/fedvol
      - invitations:/invitations:ro
      - ./example/east.csv:/example/east.csv:ro

volumes:
  coordinator:
  invitations:
  north:
  south:
  east:
