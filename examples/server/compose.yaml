# subsched on one server. docs/deployment.md has the steps, and .env.example the variables.

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  logging: {driver: local}  # it rotates

x-environment: &environment
  HOME: ${SUBSCHED_FOLDER:?set it in .env}
  SUBSCHED_HOME: ${SUBSCHED_FOLDER}/state
  SUBSCHED_DATABASE_URL: postgresql://subsched:${POSTGRES_PASSWORD}@postgres/subsched
  TZ: ${TZ:-UTC}

x-subsched: &subsched
  <<: *hardened
  build: {context: ../.., dockerfile: examples/server/Dockerfile}
  user: ${SUBSCHED_USER:?set it in .env}
  tmpfs: [/tmp]
  stop_grace_period: 1m

services:
  postgres:
    <<: *hardened
    image: postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_USER: subsched
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    tmpfs: [/tmp, /var/run/postgresql]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, subsched]
      interval: 5s
      start_period: 2m

  daemon:
    <<: *subsched
    command: [subsched, serve, --only, daemon]
    environment:
      <<: *environment
      GH_TOKEN: ${GH_TOKEN:-}
      GITEA_TOKEN: ${GITEA_TOKEN:-}
      DOCKER_HOST: unix://${DOCKER_SOCKET:?set it in .env}
      SUBSCHED_WORKER_NETWORK: subsched
      SUBSCHED_NOTIFY_URLS: ${SUBSCHED_NOTIFY_URLS:-}
    group_add: ["${DOCKER_GID:?set it in .env}"]
    # At their host paths, because the workers' and sandboxes' mounts are named by those.
    volumes:
      - ${SUBSCHED_FOLDER}:${SUBSCHED_FOLDER}
      - ${DOCKER_SOCKET}:${DOCKER_SOCKET}
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      # The daemon holds this lock while it serves.
      test: [CMD-SHELL, 'flock -sn -E 75 "$$SUBSCHED_HOME/daemon/ready.lock" true; [ $$? = 75 ]']
      interval: 5s
      start_period: 2m

  # It gets no token, no login, no checkout and no engine.
  ui:
    <<: *subsched
    command: [subsched, serve, --only, ui, --host, 0.0.0.0, --port, "3000"]
    environment:
      <<: *environment
      SUBSCHED_UI_HOSTS: ${SUBSCHED_UI_HOSTS:-}
    # Without --login, the UI has none. Others reach it through the proxy in Caddyfile.
    ports: ["127.0.0.1:${SUBSCHED_PORT:-3000}:3000"]
    volumes: ["${SUBSCHED_FOLDER}/state:${SUBSCHED_FOLDER}/state"]
    depends_on:
      daemon: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:3000/server_info')"]
      interval: 15s
      start_period: 2m

networks:
  default: {name: subsched}

volumes:
  database:
