# Copies the profile to every node. Leave this out if your nodes' image or provisioning puts it there.
namespace: kube-system
resources: [installer.yaml]

# Its name has a hash of its content, so a change of the profile is copied again.
configMapGenerator:
  - { name: toolbooth-seccomp, files: [toolbooth.json] }
