{{/* Names are fixed: a cluster has one set of CRDs, and so one installation. */}}

{{- define "giveway.labels" -}}
app.kubernetes.io/name: giveway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "giveway.selector" -}}
app.kubernetes.io/name: giveway
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "giveway.image" -}}
{{- $advice := "set image.repository to where you pushed the image; docs/admin/setup.md says how to build it" -}}
image: {{ printf "%s:%s" (required $advice .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes the root context and a component's values. */}}
{{- define "giveway.placement" -}}
{{- $fields := pick (last .) "nodeSelector" "tolerations" "priorityClassName" }}
{{- $secrets := list }}
{{- range (first .).Values.image.pullSecrets }}
{{- $secrets = append $secrets (dict "name" .) }}
{{- end }}
{{- range $name, $value := set $fields "imagePullSecrets" $secrets }}
{{- if $value }}
{{ $name }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "giveway.secretName" -}}
{{ .Values.credentials.existingSecret | default "giveway-credentials" }}
{{- end }}

{{- define "giveway.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The specs of all tiers by name, as JSON. */}}
{{- define "giveway.tiers" -}}
{{- $tiers := dict }}
{{- range splitList "\n---\n" (.Files.Get "files/tiers.yaml" | replace "\r" "") }}
{{- $tier := fromYaml . }}
{{- if has $tier.metadata.name $.Values.defaultTiers }}
{{- $_ := set $tiers $tier.metadata.name $tier.spec }}
{{- end }}
{{- end }}
{{- range $name, $changes := .Values.tiers }}
{{- $spec := get $tiers $name | default dict }}
{{- range $field, $value := $changes }}
{{- $_ := set $spec $field $value }}
{{- end }}
{{- if not (hasKey $spec "priority") }}
{{- fail (printf "tiers.%s needs a priority, as it is not among defaultTiers" $name) }}
{{- end }}
{{- $_ := set $tiers $name $spec }}
{{- end }}
{{- toJson $tiers }}
{{- end }}
