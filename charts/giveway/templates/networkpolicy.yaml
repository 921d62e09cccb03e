{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: giveway-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "giveway.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "giveway.selector" "operator" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port := list "agents" "logs" "metrics" }}
    - ports: [{port: {{ $port }}}]
      {{- with get $.Values.networkPolicy $port }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
