modules: [./refund.ts]
tools: [refund]

auth:
  keys:
    - { name: support-bot, key: "${BOT_KEY}", roles: [agent] }
    - { name: finance-lead, key: "${LEAD_KEY}", roles: [approver], groups: [finance] }
    - { name: controller, key: "${CONTROLLER_KEY}", roles: [approver], groups: [finance] }

policy:
  rules:
    - name: small-refunds
      tools: [refund]
      when: args.amount < 50
      decision: allow
      examples:
        - { arguments: { order: A-100, amount: 49.99 } }
        - { arguments: { order: A-100, amount: 50 }, matches: false }
    - name: big-refunds
      tools: [refund]
      when: args.amount >= 1000
      decision: ask
      quorum: 2
      approvers: [finance]
      expires_seconds: 604800
    - name: known-customer
      tools: [refund]
      when: "!has(attributes.customer)"
      decision: deny
      reason: The application did not say which customer this is.
  rate_limits:
    - { tools: [refund], calls: 20, per_seconds: 3600 }

profiles:
  slack:
    slack:
      token: "${SLACK_TOKEN}"
      signing_secret: "${SLACK_SIGNING_SECRET}"
      channel: "${SLACK_CHANNEL}"
      # Everyone in the channel may read the requests that only finance decides.
      groups: [finance]
      api_url: "${SLACK_API_URL:-https://slack.com/api}"
      # Put in your own members' ids.
      users:
        U0000000001: { name: finance-lead, groups: [finance] }
        U0000000002: { name: controller, groups: [finance] }
