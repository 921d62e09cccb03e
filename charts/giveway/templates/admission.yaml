{{- $labels := include "giveway.labels" . | fromYaml }}
{{- $policies := .Files.Get "files/policies.yaml" | replace "giveway-system" .Release.Namespace }}
{{- $group := "admissionregistration.k8s.io" }}
{{- if .Capabilities.APIVersions.Has (print $group "/v1/MutatingAdmissionPolicy") }}
{{- $policies = print $policies "---\n" (.Files.Get "files/mutations.yaml" | replace "apiVersion: admissionregistration.k8s.io/v1beta1" "apiVersion: admissionregistration.k8s.io/v1") }}
{{- else if .Capabilities.APIVersions.Has (print $group "/v1beta1/MutatingAdmissionPolicy") }}
{{- $policies = print $policies "---\n" (.Files.Get "files/mutations.yaml") }}
{{- end }}
{{- range splitList "\n---\n" ($policies | replace "\r" "") }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" $labels }}
---
{{ toYaml $object }}
{{- end }}
