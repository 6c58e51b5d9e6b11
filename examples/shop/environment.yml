name: toolbooth-shop
channels:
  - conda-forge
dependencies:
  - python=3.12
  - fastapi-core>=0.136,<1
  - httpx>=0.28,<1
  - mcp>=1.28,<2
  - openai>=2.29,<3
  - psycopg>=3.3,<4
  - uvicorn>=0.48,<1
