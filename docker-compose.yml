# Cutis on one Docker host. docs/deployment.md says how to make the .env file that it needs.
name: cutis

x-cutis: &cutis
  image: cutis
  build: { context: ., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  volumes: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    CUTIS_DATABASE_URL: postgresql://cutis:${POSTGRES_PASSWORD:?}@postgres/cutis
    CUTIS_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
    CUTIS_S3_URL: http://store:9000
    CUTIS_S3_ACCESS_KEY: ${S3_ACCESS_KEY:?}
    CUTIS_S3_SECRET_KEY: ${S3_SECRET_KEY:?}
    CUTIS_SECRET_KEY: ${SECRET_KEY:?}
    CUTIS_BEHIND_PROXY: "true"
    CUTIS_HEARTBEAT_FILE: /tmp/heartbeat
    CUTIS_METRICS_TOKEN: ${METRICS_TOKEN:-}
    CUTIS_OIDC_ISSUER: ${OIDC_ISSUER:-}
    CUTIS_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:-}
    CUTIS_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:-}
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }

x-worker: &worker
  <<: *cutis
  stop_grace_period: 5m
  healthcheck:
    test: [CMD, sh, -c, 'test -n "$$(find "$$CUTIS_HEARTBEAT_FILE" -mmin -2)"']
    start_period: 1m

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${DOMAIN:?}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes: ["certificates:/data"]

  web:
    <<: *cutis
    command: [web, --host, 0.0.0.0, --port, "8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]

  cpu-worker:
    <<: *worker
    command: [worker, cpu]

  # Segments on the CPU. With the gpu profile, scale it to 0.
  segmenter:
    <<: *worker
    command: [worker, gpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: cutis-gpu
    build: { context: ., dockerfile: deploy/Dockerfile, args: { EXTRAS: "[gpu]" } }
    command: [worker, gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  migrate:
    <<: *cutis
    command: [admin, migrate]
    restart: on-failure
    depends_on:
      postgres: { condition: service_healthy }
      store: { condition: service_started }

  postgres:
    image: postgres:18
    restart: unless-stopped
    # Statements and their details would put file names and patient codes in the log.
    command: [-c, log_min_error_statement=panic, -c, log_error_verbosity=terse, -c, shared_buffers=1GB, -c, random_page_cost=1.1]
    shm_size: 1gb
    environment:
      POSTGRES_USER: cutis
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cutis]
      interval: 5s

  redis:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]

  store:
    image: pgsty/silo
    restart: unless-stopped
    command: [server, /data, --anonymous]
    environment:
      MINIO_ROOT_USER: ${S3_ACCESS_KEY:?}
      MINIO_ROOT_PASSWORD: ${S3_SECRET_KEY:?}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["objects:/data"]

volumes:
  certificates:
  database:
  objects:
