# One replica with the sandbox, drafts and a disk. The image is the one that ../kubernetes names.
resources: [../kubernetes, disk.yaml]

patches:
  - path: deployment.yaml

configMapGenerator:
  - { name: toolbooth, behavior: replace, files: [toolbooth.yaml] }
