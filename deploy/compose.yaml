# WORKSPACE is a folder that holds lender-ops.toml, and that user 10001 owns. POSTGRES_PASSWORD is any long secret.
name: lender-ops
services:
  service:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: lender-ops:0.5.0
    environment:
      LENDER_OPS_DATABASE_URL: postgresql://lender_ops@database/lender_ops
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      LENDER_OPS_PROXY_SECRET:
      LENDER_OPS_SMTP_PASSWORD:
      LENDER_OPS_SOURCE_URL:
      LENDER_OPS_WEBHOOK_URL:
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["${WORKSPACE:?Set WORKSPACE to the full path of a workspace}:/workspace", "scratch:/tmp"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      database: {condition: service_healthy}
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: lender_ops
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lender_ops]
      interval: 5s
      retries: 12
    restart: unless-stopped
volumes:
  database:
  scratch:
