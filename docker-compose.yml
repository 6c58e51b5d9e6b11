name: toolbooth

services:
  toolbooth:
    build: .
    init: true
    restart: unless-stopped
    # Longer than server.shutdown_seconds, so that running calls can end.
    stop_grace_period: 35s
    ports:
      - "127.0.0.1:8082:8082"
    # It is root only to read the database's URL, and then becomes node. Its commands never have the right to that file.
    user: root
    security_opt: ["no-new-privileges:true"]
    environment:
      TOOLBOOTH_USER: node
      DATABASE_URL_FILE: /var/run/postgresql/toolbooth.url
      # Unless you set these, the first start generates them: docker compose exec toolbooth toolbooth keys show
      TOOLBOOTH_ADMIN_KEY: ${TOOLBOOTH_ADMIN_KEY:-}
      TOOLBOOTH_AGENT_KEY: ${TOOLBOOTH_AGENT_KEY:-}
    volumes:
      - data:/data
      - workspace:/workspace
      - socket:/var/run/postgresql:ro
    depends_on:
      grant:
        condition: service_completed_successfully

  # These two run as the tables' owner, and end before the server starts.
  migrate:
    build: .
    command: [migrate]
    # The id of postgres in that image.
    user: "999:999"
    network_mode: none
    healthcheck:
      disable: true
    environment:
      DATABASE_URL: postgres://postgres@localhost/toolbooth?host=/var/run/postgresql
    volumes:
      - socket:/var/run/postgresql:ro
    depends_on:
      postgres:
        condition: service_healthy

  grant:
    image: postgres:17
    entrypoint: [sh, /deploy/compose/grant.sh]
    user: postgres
    network_mode: none
    environment:
      PGHOST: /var/run/postgresql
      # Set this to on if you set audit.retention_days. It lets the server remove old events.
      AUDIT_RETENTION: ${AUDIT_RETENTION:-off}
    volumes:
      - ./deploy:/deploy:ro,z
      - socket:/var/run/postgresql
    depends_on:
      migrate:
        condition: service_completed_successfully

  # It has no network. The only way in is the socket, and deploy/compose/pg_hba.conf says who may use that.
  postgres:
    image: postgres:17
    command: [postgres, -c, hba_file=/deploy/compose/pg_hba.conf]
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_DB: toolbooth
      # This lets the image start with no superuser password. It affects only the pg_hba.conf in the volume, which is not used.
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - ./deploy:/deploy:ro,z
      - postgres:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket too.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=postgres"]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
  socket:
  workspace:
