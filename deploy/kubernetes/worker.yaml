# State lives in Kafka, so a worker needs no volume and no stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vitalmend
  labels: {app.kubernetes.io/name: vitalmend}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vitalmend}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 20 # lets one rebalance settle before the next
  template:
    metadata:
      labels: {app.kubernetes.io/name: vitalmend}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "6066"
    spec:
      automountServiceAccountToken: false
      # A Service called vitalmend-web would otherwise set VITALMEND_WEB_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: vitalmend}
      containers:
        - name: worker
          image: vitalmend
          args: [run]
          envFrom:
            - configMapRef: {name: vitalmend}
            - secretRef: {name: vitalmend} # VITALMEND_WEB_TOKEN, and any VITALMEND_SASL_PASSWORD
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: vitalmend
  labels: {app.kubernetes.io/name: vitalmend}
spec:
  selector: {app.kubernetes.io/name: vitalmend}
  ports:
    - {name: http, port: 6066, targetPort: http}
