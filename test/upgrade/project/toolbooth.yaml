workspace: ./ws
data_dir: ./data
modules: [./tools.ts]
auth:
  keys:
    - { name: bot, key: key-of-the-first-agent }
    - { name: rival, key: key-of-the-second-agent }
    - { name: lead, key: key-of-the-first-approver, roles: [approver], groups: [finance] }
    - { name: deputy, key: key-of-the-second-approver, roles: [approver], groups: [finance] }
    - { name: auditor, key: key-of-the-auditor, roles: [auditor] }
    - { name: root, key: key-of-the-administrator, roles: [admin] }
policy:
  rules:
    - { name: large, tools: [pay], when: args.amount >= 1000, decision: ask, quorum: 2, approvers: [finance] }
  rate_limits:
    - { tools: [tip], calls: 3, per_seconds: 86400 }
workflows:
  - name: settle
    description: Quote a price, pay it, and note that it was paid.
    input_schema: { type: object, properties: { memo: { type: string } }, required: [memo] }
    steps:
      - { tool: quote, input_mapping: { memo: "memo + ' quoted'" }, output_key: offer }
      - { tool: pay, input_mapping: { memo: "memo + ' paid'", amount: offer.price } }
      - { tool: note, input_mapping: { memo: "memo + ' noted at ' + string(offer.price)" } }
sinks:
  - { type: webhook, url: "${SINK_URL}", secret: secret-of-the-sink }
profiles:
  embedded: {}
  # The embedded database makes its own key, in the same place.
  postgres:
    audit: { signing_key: ./data/audit.pem }
