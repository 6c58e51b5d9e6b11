# Each replica has a workspace of its own, so the tools that work on files are left out.
# So are shell commands and Python, which with no sandbox could read the database's password from the server's environment.
tools: ["*", "!developer.*"]
# No tool is left that writes to a workspace, so they all stay empty, and any replica may convert a document.
files: { shared: true }
database: { migrate: false }
audit: { signing_key: "${AUDIT_KEY}" }
server: { shutdown_seconds: 25 }
auth:
  keys:
    - { name: prometheus, key: "${METRICS_KEY}", roles: [auditor] }
