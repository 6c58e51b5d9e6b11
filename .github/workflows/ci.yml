name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: echo "TEST_NEWER_NODE=$(command -v node)" >> "$GITHUB_ENV"
      - uses: actions/setup-node@v4
        with: { node-version: 20, cache: npm }
      - uses: mamba-org/setup-micromamba@v2
      - name: Let bubblewrap make user namespaces, which Ubuntu restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Use the runner's Chrome, since Ubuntu's Chromium is a snap
        run: sudo ln -sf "$(command -v google-chrome)" /usr/local/bin/chromium-headless-shell
      - run: bash .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --build --detach --wait
      - run: curl --fail --silent localhost:8082/ready localhost:8082/console/

  drafts:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: docker-compose.yml:docker-compose.drafts.yml
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - name: Check that the manifests build
        run: for folder in kubernetes kubernetes-drafts seccomp; do kubectl kustomize "deploy/$folder" >/dev/null; done
      - run: docker compose build
      - name: Check that doctor names the cures under Docker's defaults
        run: |
          docker compose -f docker-compose.yml run --rm -T toolbooth doctor --json | tee doctor.json
          for cure in seccomp= apparmor=unconfined systempaths=unconfined; do grep -q "$cure" doctor.json; done
      - name: Let bubblewrap make user namespaces, which Ubuntu restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: docker compose up --detach --wait
      - name: Make a draft in the image, and apply it
        run: |
          TOOLBOOTH_ADMIN_KEY=$(docker compose exec -T toolbooth toolbooth keys show admin)
          TOOLBOOTH_AGENT_KEY=$(docker compose exec -T toolbooth toolbooth keys show agent)
          export TOOLBOOTH_ADMIN_KEY TOOLBOOTH_AGENT_KEY
          node scripts/check-draft.ts http://127.0.0.1:8082 docker compose exec -T --workdir /workspace toolbooth
      - if: failure()
        run: |
          docker compose logs
          docker compose run --rm -T toolbooth doctor
