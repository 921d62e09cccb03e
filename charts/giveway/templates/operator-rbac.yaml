# The operator's identity, with no right that it does not use. Agents hold no Kubernetes credentials.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: giveway-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "giveway.labels" . | nindent 4 }}
{{- /* The roles are those of the local cluster, on which every test runs. */}}
{{- $labels := include "giveway.labels" . | fromYaml }}
{{- range splitList "\n---\n" (.Files.Get "files/rbac.yaml" | replace "\r" "" | replace "giveway-system" (quote .Release.Namespace)) }}
{{- $object := fromYaml . }}
{{- if contains "Role" $object.kind }}
{{- $_ := set $object.metadata "labels" $labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
