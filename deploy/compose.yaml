# Two replicas over one PostgreSQL and one plugins directory. docs/install.md says how to start it.
name: mortise

x-replica: &replica
  build: ..
  restart: unless-stopped
  environment:
    MORTISE_DATABASE_URL: postgres://mortise:${POSTGRES_PASSWORD:?see docs/install.md}@database/mortise
    MORTISE_MASTER_KEY: ${MORTISE_MASTER_KEY:?see docs/install.md}
  volumes:
    - home:/var/lib/mortise
  tmpfs:
    - /tmp
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Reaps what the commands of plugins leave behind.
  init: true
  # Longer than server.drain_timeout.
  stop_grace_period: 45s

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mortise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/install.md}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mortise]
      interval: 2s
      retries: 30

  first:
    <<: *replica
    ports: ["127.0.0.1:3001:3001"]
    depends_on:
      database: { condition: service_healthy }

  second:
    <<: *replica
    ports: ["127.0.0.1:3011:3001"]
    # Docker fills a new volume when a container first mounts it, and two at once collide.
    depends_on:
      first: { condition: service_started }

volumes:
  database:
  home:
