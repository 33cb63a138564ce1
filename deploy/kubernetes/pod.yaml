# CodeBuddy with buddyledger beside it, forwarding to a hub. Kubernetes 1.29 or later.
# Replace the two images and the hub's URL, and see docs/deploy.md for the secret.
apiVersion: v1
kind: Pod
metadata:
  name: codebuddy
spec:
  restartPolicy: OnFailure
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 90
  securityContext:
    # One user for both containers, so that the sidecar can read what CodeBuddy writes.
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault

  # A restarting init container starts before CodeBuddy and stops after it, so no span is dropped.
  initContainers:
    - name: buddyledger
      image: registry.example.com/buddyledger:0.3.0
      restartPolicy: Always
      env:
        - name: CODEBUDDY_CONFIG_DIR
          value: /codebuddy
        - name: BUDDYLEDGER_FORWARD
          value: https://hub.example.com:4318
        - name: BUDDYLEDGER_FORWARD_TOKEN
          valueFrom:
            secretKeyRef:
              name: buddyledger
              key: token
      # It listens on the pod's loopback only, which the kubelet's HTTP probes cannot reach.
      startupProbe:
        exec:
          command: [python, /opt/probe.py, /readyz]
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 60
      livenessProbe:
        exec:
          command: [python, /opt/probe.py, /healthz]
        periodSeconds: 30
        timeoutSeconds: 10
      resources:
        requests: { cpu: 50m, memory: 256Mi }
        limits: { memory: 768Mi }
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - { name: ledger, mountPath: /data }
        - { name: scratch, mountPath: /tmp }
        # Not the whole folder, which holds keys.
        - { name: codebuddy, mountPath: /codebuddy/projects, subPath: projects, readOnly: true }
        - { name: codebuddy, mountPath: /codebuddy/traces, subPath: traces, readOnly: true }

  containers:
    - name: codebuddy
      image: registry.example.com/codebuddy:2.163.0
      stdin: true
      tty: true
      env:
        - name: CODEBUDDY_CONFIG_DIR
          value: /codebuddy
        - name: CODEBUDDY_CODE_ENABLE_TELEMETRY
          value: "1"
        - name: OTEL_EXPORTER_OTLP_ENDPOINT
          value: http://127.0.0.1:4318
        - name: OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT
          value: "64"
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      volumeMounts:
        - { name: codebuddy, mountPath: /codebuddy }

  volumes:
    # On a claim, so that what the hub has not yet taken outlives the pod.
    - name: ledger
      persistentVolumeClaim:
        claimName: buddyledger
    - name: codebuddy
      emptyDir: {}
    - name: scratch
      emptyDir: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: buddyledger
spec:
  accessModes: [ReadWriteOncePod]
  resources:
    requests:
      storage: 1Gi
