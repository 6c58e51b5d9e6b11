apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: toolbooth-seccomp
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: toolbooth-seccomp }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolbooth-seccomp }
    spec:
      automountServiceAccountToken: false
      nodeSelector: { kubernetes.io/os: linux }
      securityContext:
        seccompProfile: { type: RuntimeDefault }
      # It runs as root, who owns the kubelet's folder. The rename keeps a runtime from reading half a file.
      initContainers:
        - name: copy
          image: busybox:1.37
          command: [sh, -c, "cp /profile/toolbooth.json /node/next && mv /node/next /node/toolbooth.json"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: profile, mountPath: /profile, readOnly: true }
            - { name: node, mountPath: /node }
      # A DaemonSet's pod must keep running. This container has no access to the node.
      containers:
        - name: idle
          image: registry.k8s.io/pause:3.10
          resources:
            requests: { cpu: 1m, memory: 8Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: profile, configMap: { name: toolbooth-seccomp } }
        # Change this if your kubelet has another --root-dir.
        - { name: node, hostPath: { path: /var/lib/kubelet/seccomp/toolbooth, type: DirectoryOrCreate } }
