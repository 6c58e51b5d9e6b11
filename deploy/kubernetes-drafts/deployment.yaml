apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolbooth
spec:
  # A draft is a mount in one pod, so there is one replica, and the old pod stops before the new one starts.
  replicas: 1
  strategy: { $patch: replace, type: Recreate }
  template:
    spec:
      # Kubernetes unmasks /proc only for a pod that has a user namespace of its own.
      hostUsers: false
      securityContext:
        runAsGroup: 1000
        # The kubelet would otherwise change the mode of every file on the disk at each start.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: toolbooth
          env:
            - { name: TOOLBOOTH_DRAFTS, value: "true" }
          # Commands run in this container too, so their memory counts here.
          resources:
            limits: { memory: 4Gi }
          securityContext:
            # Linux will not mount a new /proc for the sandbox while parts of the container's are covered.
            procMount: Unmasked
            # The runtime's default profile forbids new namespaces and mounts. ../seccomp puts this file on the nodes.
            seccompProfile: { type: Localhost, localhostProfile: toolbooth/toolbooth.json }
            # The runtime's AppArmor profile forbids every mount.
            appArmorProfile: { type: Unconfined }
          volumeMounts:
            - { name: disk, mountPath: /data, subPath: data }
            - { name: disk, mountPath: /workspace, subPath: workspace }
      volumes:
        - { name: disk, persistentVolumeClaim: { claimName: toolbooth } }
