# Lets the server's container run the sandbox, and turns drafts on. It adds no capability.
#   docker compose -f docker-compose.yml -f docker-compose.drafts.yml up --detach --wait
# docs/deployment.md says what this gives up, and what an Ubuntu host also needs.
services:
  toolbooth:
    security_opt:
      # Docker's default profile forbids new namespaces and mounts.
      - seccomp=./deploy/seccomp/toolbooth.json
      # Docker's AppArmor profile forbids every mount, even in a namespace of the container's own.
      - apparmor=unconfined
      # Linux will not mount a new /proc for the sandbox while parts of the container's are covered.
      - systempaths=unconfined
    environment:
      TOOLBOOTH_SANDBOX: required
      # Drafts are kept in /data, which must stay a volume: an overlay cannot write to the container's own overlay.
      TOOLBOOTH_DRAFTS: "true"
