{{/* What every pod shares. Its one container's own fields follow, indented by four. */}}
{{- define "cutis.pod" -}}
automountServiceAccountToken: false
# Otherwise a Service named cutis would set variables that start with CUTIS_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
volumes:
  - { name: tmp, emptyDir: {} }
containers:
  - name: cutis
    envFrom:
      - secretRef: { name: {{ .Values.settingsSecret | quote }} }
    env:
      - { name: CUTIS_BEHIND_PROXY, value: "true" }
      - { name: CUTIS_HEARTBEAT_FILE, value: /tmp/heartbeat }
    volumeMounts:
      - { name: tmp, mountPath: /tmp }
    securityContext:
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
{{- end }}
