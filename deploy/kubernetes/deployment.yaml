apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolbooth
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: toolbooth }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolbooth }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the pause below and server.shutdown_seconds together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: toolbooth }
      # Only this container has the owner's password.
      initContainers:
        - name: migrate
          image: toolbooth
          args: [migrate]
          envFrom:
            - secretRef: { name: toolbooth-owner }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: toolbooth
          image: toolbooth
          ports:
            - { name: http, containerPort: 8082 }
          envFrom:
            - secretRef: { name: toolbooth }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 1
            failureThreshold: 120
          # Not /ready: a restart would not bring the database back, and would lose the results that wait for it.
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # For the Service to stop sending requests here.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: scratch, mountPath: /data, subPath: data }
            - { name: scratch, mountPath: /workspace, subPath: workspace }
            - { name: scratch, mountPath: /tmp, subPath: tmp }
      volumes:
        - { name: config, configMap: { name: toolbooth } }
        - { name: scratch, emptyDir: { sizeLimit: 1Gi } }
