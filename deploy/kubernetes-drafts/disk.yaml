# It holds the workspace and the drafts. Its class must give a local file system such as ext4 or XFS, and not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: toolbooth
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
