{{- /* One template, because both objects need the same authority, and it may be made here. */}}
{{- $name := include "giveway.secretName" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not .Values.credentials.existingSecret }}
{{- if not $data }}
{{- $authority := genCA "giveway-ca" 3650 }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "ca.key" (b64enc $authority.Key) "join-token" (randAlphaNum 48 | b64enc) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "giveway.labels" . | nindent 4 }}
  annotations:
    # Nodes hold certificates from this authority, and run on after an uninstall.
    helm.sh/resource-policy: keep
data: {{- toYaml $data | nindent 2 }}
{{- else if $data }}
{{- range list "ca.crt" "ca.key" "join-token" }}
{{- if not (hasKey $data .) }}
{{- fail (printf "the Secret %s, named by credentials.existingSecret, needs the key %s" $name .) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.logs.caCertificate (not (and .Values.logs.url .Values.credentials.existingSecret)) }}
{{- fail "logs.caCertificate is used only with logs.url and credentials.existingSecret" }}
{{- end }}
---
# Tells the command line where logs are served. The operator adds the key to which sbatch seals variables.
apiVersion: v1
kind: ConfigMap
metadata:
  name: giveway
  namespace: kube-public
  labels: {{- include "giveway.labels" . | nindent 4 }}
data:
  logsService: /api/v1/namespaces/{{ .Release.Namespace }}/services/https:giveway-operator:logs/proxy
  {{- with .Values.logs.url }}
  {{- $certificate := $.Values.logs.caCertificate | default (get ($data | default dict) "ca.crt" | b64dec) }}
  logsUrl: {{ quote . }}
  ca.crt: {{ required (printf "Helm cannot read the Secret %s, so logs.url needs logs.caCertificate" $name) $certificate | quote }}
  {{- end }}
