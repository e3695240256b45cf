# Adds the console to compose.yaml, for a browser on this machine. Its log has the link to log in with.
#   docker compose -f deploy/compose.yaml -f deploy/compose.console.yaml up --build
services:
  coordinator:
    # The console's port: it shares the coordinator's network, to call it on loopback.
    ports: ["127.0.0.1:7434:7434"]

  console:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: "[console]"
    command:
      - console
      - --state=/var/lib/fedvol/coordinator
      - --listen=0.0.0.0:7434
      - --url=http://127.0.0.1:7434
    environment:
      FEDVOL_STATE: /var/lib/fedvol-console
    network_mode: service:coordinator
    volumes:
      - coordinator:/var/lib/fedvol:ro
      - console:/var/lib/fedvol-console
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    depends_on:
      coordinator:
        condition: service_healthy

volumes:
  console:  # drafts of new studies
