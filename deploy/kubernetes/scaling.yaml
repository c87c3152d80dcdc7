# The lag must reach the custom metrics API, through prometheus-adapter for one.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vitalmend
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: vitalmend}
  # Low lag says nothing of memory: keep enough that all the streams fit with one worker down.
  minReplicas: 2
  maxReplicas: 12 # VITALMEND_PARTITIONS; more would sit idle
  metrics:
    - type: Pods
      pods:
        metric: {name: vitalmend_lag_records}
        target: {type: AverageValue, averageValue: "50000"}
  # Each change is a rebalance and a restore, which itself adds lag for a while.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{type: Pods, value: 2, periodSeconds: 300}]
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 900}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vitalmend
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: vitalmend}
