# Every tool is on offer. Only the sandbox keeps a command from the secrets in the server's environment.
# Commands together stay below the container's limit of 4Gi, so that the server is not killed with them.
shell: { sandbox: required, total_memory_mb: 3072 }
database: { migrate: false }
audit: { signing_key: "${AUDIT_KEY}" }
server: { shutdown_seconds: 25 }
auth:
  keys:
    - { name: prometheus, key: "${METRICS_KEY}", roles: [auditor] }
