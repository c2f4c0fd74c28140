# Both are built from deploy/Dockerfile, the second with EXTRAS=[gpu].
image: cutis:0.1.0
gpuImage: cutis-gpu:0.1.0

# Existing Secrets. The first holds the CUTIS_* settings of docs/operations.md. The second holds `connection`, the URL
# of a database login that may only read the view `backlog`.
settingsSecret: cutis
backlogSecret: cutis-backlog

ingress:
  host: cutis.example
  className: ""
  tlsSecret: cutis-tls
  # Let the proxy pass bodies of 641 MB.
  annotations: {}

web:
  replicas: 2
  processes: 2
  resources:
    requests: { cpu: "1", memory: 768Mi }
    limits: { memory: 3Gi }

# KEDA keeps one pod for each jobsAPod of backlog. A cpu worker also tidies up, so keep at least one.
workers:
  cpu:
    min: 1
    max: 20
    jobsAPod: 500
    processes: 2
    resources:
      requests: { cpu: "2", memory: 1Gi }
      limits: { memory: 3Gi }
  gpu:
    min: 0
    max: 4
    jobsAPod: 20000
    processes: 1
    resources:
      requests: { cpu: "1", memory: 4Gi }
      limits: { memory: 8Gi, nvidia.com/gpu: 1 }
    tolerations:
      - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
