auth:
  keys:
    - { name: support-agent, key: "${AGENT_KEY}", roles: [agent] }
    - { name: finance-desk, key: "${FINANCE_KEY}", roles: [approver], groups: [finance] }
    - { name: support-desk, key: "${SUPPORT_KEY}", roles: [approver, auditor] }

upstreams:
  shop:
    openapi: "${SHOP_URL}/openapi.json"
    url: "${SHOP_URL}"
    headers: { Authorization: "Bearer ${SHOP_TOKEN}" }
    risks: { GET: safe }
  helpdesk:
    command: python
    args: [helpdesk.py]
    env: { SHOP_DATABASE_URL: "${SHOP_DATABASE_URL}" }
    forward: [principal, session, attributes]

databases:
  shop: { url: "${SHOP_DATABASE_URL}" }

queries:
  - name: my_orders
    description: List the customer's orders.
    database: shop
    sql: SELECT id, item, total, note FROM orders WHERE customer_id = $1 ORDER BY id
    parameters: [{ name: customer_id, type: string }]

# This leaves out the built-in tools, which a support agent does not need.
tools: &all ["shop.*", "helpdesk.*", my_orders]

tool_options:
  - tools: ["shop.*", my_orders]
    bind: { customer_id: attributes.customer }
    only_if_bound: true # A new operation that takes no customer is not offered.
  - tools: *all
    mask:
      fields: [email, phone]
      patterns:
        - '[\pL\pN_.%+''-]+@[\pL\pN-]+(?:\.[\pL\pN-]+)+' # customer1@example.com
        - '\+\d[\d ().-]{6,}\d' # +1 202 555 0101
        - '(?:\(\d{3}\) ?|\b\d{3}[ .-])?\b\d{3}[ .-]\d{4}\b' # (202) 555-0102, 202.555.0112 and 555-0111
        - '\b\d{10,11}\b' # 2025550113

policy:
  rules:
    - name: small-refunds
      tools: [shop_refund]
      when: args.amount <= 50
      decision: allow
    - name: large-refunds
      tools: [shop_refund]
      when: args.amount > 50
      decision: ask
      approvers: [finance]
    - name: tickets
      tools: [helpdesk_open_ticket]
      decision: allow
  budgets:
    - name: daily-refunds
      tools: [shop_refund]
      per: attributes.customer
      cost: args.amount
      max: 500
      per_seconds: 86400
