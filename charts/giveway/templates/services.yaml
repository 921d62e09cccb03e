apiVersion: v1
kind: Service
metadata:
  name: giveway-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "giveway.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  selector: {{- include "giveway.selector" "operator" | nindent 4 }}
  ports:
    - {name: agents, port: 7443, targetPort: agents}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: logs, port: 8443, targetPort: logs}
{{- with .Values.externalService }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: giveway-external
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "giveway.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .type }}
  {{- with .loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector: {{- include "giveway.selector" "operator" | nindent 4 }}
  ports:
    - name: agents
      port: {{ .port }}
      targetPort: agents
      {{- with .nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- if $.Values.logs.url }}
    {{- $port := regexFind "[0-9]+$" $.Values.logs.url }}
    - name: logs
      port: {{ $port }}
      targetPort: logs
      {{- if eq .type "NodePort" }}
      nodePort: {{ $port }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
