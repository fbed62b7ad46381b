# A team server. docs/deployment.md explains the two variables that it needs.
name: tritonscope

x-tritonscope: &tritonscope
  build: .
  restart: unless-stopped
  init: true
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-store: &store
  TRITONSCOPE_DATABASE_URL: postgresql://tritonscope@postgres/tritonscope
  TRITONSCOPE_BROKER_URL: redis://redis:6379/0
  # Apart from the URL, where some characters would need escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
  # Docker's default profile blocks the sandbox, so Python compiles only with this set.
  TRITONSCOPE_ALLOW_UNSANDBOXED_PYTHON: ${TRITONSCOPE_ALLOW_UNSANDBOXED_PYTHON:-}

x-worker: &worker
  <<: *tritonscope
  command: [worker]
  environment: *store
  volumes:
    - data:/data
  # The image's check asks the web port, which a worker does not have.
  healthcheck:
    disable: true
  # Time to finish the jobs in hand.
  stop_grace_period: 5m

services:
  web:
    <<: *tritonscope
    environment:
      <<: *store
      TRITONSCOPE_TOKEN: ${TRITONSCOPE_TOKEN:?choose a long random token}
      TRITONSCOPE_ALLOWED_HOSTS: ${TRITONSCOPE_ALLOWED_HOSTS:-}
      TRITONSCOPE_ROOT_PATH: ${TRITONSCOPE_ROOT_PATH:-}
      TRITONSCOPE_RETENTION_DAYS: ${TRITONSCOPE_RETENTION_DAYS:-}
      TRITONSCOPE_RETENTION_BYTES: ${TRITONSCOPE_RETENTION_BYTES:-}
    ports:
      - "8642:8642"
    volumes:
      - data:/data

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tritonscope
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tritonscope]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only job ids, and those that get lost are sent again.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 20

volumes:
  data:
  postgres:
