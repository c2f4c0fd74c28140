apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ .Release.Name }}-backlog
spec:
  secretTargetRef:
    - { parameter: connection, name: {{ .Values.backlogSecret | quote }}, key: connection }
{{- range $queue, $pool := .Values.workers }}
{{- $name := printf "%s-%s" $.Release.Name $queue }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: {{ $name }} }
  template:
    metadata:
      labels: { app.kubernetes.io/name: {{ $name }} }
    spec:
      # A worker finishes its chunk first, which may take CUTIS_CHUNK_SECONDS.
      terminationGracePeriodSeconds: 310
      tolerations: {{ toJson (default list $pool.tolerations) }}
      {{- include "cutis.pod" $ | nindent 6 }}
          image: {{ ternary $.Values.gpuImage $.Values.image (eq $queue "gpu") | quote }}
          args: [worker, {{ $queue }}, --processes, {{ $pool.processes | quote }}]
          livenessProbe:
            exec:
              command: [sh, -c, 'test -n "$(find "$CUTIS_HEARTBEAT_FILE" -mmin -2)"']
            initialDelaySeconds: 120
            periodSeconds: 30
          resources: {{ toJson $pool.resources }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: { name: {{ $name }} }
  minReplicaCount: {{ $pool.min }}
  maxReplicaCount: {{ $pool.max }}
  pollingInterval: 10
  triggers:
    - type: postgresql
      authenticationRef: { name: {{ $.Release.Name }}-backlog }
      metadata:
        query: SELECT jobs FROM backlog WHERE queue = '{{ $queue }}'
        targetQueryValue: {{ $pool.jobsAPod | quote }}
{{- end }}
