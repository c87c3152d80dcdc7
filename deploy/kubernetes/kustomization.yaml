apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, scaling.yaml]
images:
  - name: vitalmend
    newName: vitalmend # where you pushed the image
    newTag: 0.2.0
configMapGenerator:
  - name: vitalmend
    literals:
      - VITALMEND_BROKER=kafka:9092
      - VITALMEND_PARTITIONS=12 # the most workers that can share the input, and fixed for good
      - VITALMEND_MAX_STREAMS=60000 # what fits the memory limit in worker.yaml
      - VITALMEND_WEB_BIND=0.0.0.0
