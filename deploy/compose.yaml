# A fleet: the store, a place for checkpoints, the server, and an agent with a standby.
# See "Containers" in docs/install.md.
name: backstay

x-store: &store
  BACKSTAY_DB: postgres://backstay@db:5432/backstay
  PGPASSWORD: ${DB_PASSWORD:?put a random one in deploy/.env}

x-bucket: &bucket
  AWS_ACCESS_KEY_ID: backstay
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?put a random one in deploy/.env}

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-workspace: &workspace
  <<: *confined
  build:
    context: agent
    additional_contexts: { backstay: "service:server" }
  environment:
    <<: [*store, *bucket]
    AWS_ENDPOINT_URL: http://s3:8333

x-agent: &agent
  <<: *workspace
  # It joins once, as a later init would pin whatever the agent has made of backstay.toml.
  # After the exec, backstay is the container's first process.
  entrypoint: [sh, -ec, "[ -e ~/joined ] || { backstay init --share; touch ~/joined; }; exec backstay run --standby"]
  # Docker cannot be told that exit 118 is final, so restarts are counted.
  restart: on-failure:3
  # The time for actions in flight, the agent's own end and the last checkpoint.
  stop_grace_period: 400s
  depends_on:
    setup: { condition: service_completed_successfully }
    s3: { condition: service_healthy }

services:
  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: backstay
      POSTGRES_PASSWORD: ${DB_PASSWORD:?put a random one in deploy/.env}
    volumes: ["db:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, backstay]
      interval: 2s
      start_period: 1m

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Its other parts ask for no key, so they stay on the container's loopback.
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -master.peers=none, -master.telemetry=false,
      -master.volumePreallocate=false, -s3, -s3.ip.bind=0.0.0.0, -s3.port=8333, -s3.port.iceberg=0]
    environment: *bucket
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      start_period: 1m

  # It makes the schema, and pins the rules that are in the image.
  setup:
    <<: *workspace
    command: [init, --share]
    depends_on:
      db: { condition: service_healthy }

  server:
    <<: *confined
    build: ..
    init: true
    restart: unless-stopped
    command: [serve, --api, "0.0.0.0:7810", --no-tls]
    environment: *store
    ports: ["127.0.0.1:7810:7810"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:7810/readyz"]
      interval: 10s
    depends_on:
      setup: { condition: service_completed_successfully }

  agent-a:
    <<: *agent
    volumes: ["home-a:/home/backstay", "workspace-a:/workspace"]

  agent-b:
    <<: *agent
    volumes: ["home-b:/home/backstay", "workspace-b:/workspace"]

volumes: { db: {}, s3: {}, home-a: {}, home-b: {}, workspace-a: {}, workspace-b: {} }
