{{- /*
Tiers, pools, licences and accounts cannot be in the same release as their CRDs. Nor can they be hooks themselves,
because Helm deletes a hook to upgrade it, and an account's status holds its usage. So a Job applies them.
*/}}
{{- define "giveway.hook" -}}
name: giveway-policy
labels: {{- include "giveway.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-install,post-upgrade,post-rollback
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "giveway.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "giveway.hook" . | nindent 2 }}
rules:
  - apiGroups: [giveway.dev]
    resources: [jobtiers, computepools, licenses]
    verbs: [create, patch, deletecollection]
  - apiGroups: [giveway.dev]
    resources: [accounts, computenodes]
    verbs: [create, patch, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "giveway.hook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: giveway-policy}
subjects:
  - {kind: ServiceAccount, name: giveway-policy, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "giveway.hook" . | nindent 2 }}
data:
  apply-policy.sh: {{ .Files.Get "files/apply-policy.sh" | replace "\r" "" | quote }}
  {{- $logins := dict }}
  {{- range .Values.login.nodes }}
  {{- $_ := set $logins . (dict "login" true) }}
  {{- end }}
  {{- $specs := dict "JobTier" (include "giveway.tiers" . | fromJson) "Account" .Values.accounts "ComputeNode" $logins }}
  {{- $_ := set $specs "ComputePool" .Values.pools }}
  {{- $_ := set $specs "License" .Values.licenses }}
  {{- $digest := toJson $specs | sha256sum | trunc 32 }}
  digest: {{ quote $digest }}
  {{- range $kind, $byName := $specs }}
  {{- range $name, $spec := $byName }}
  {{- $metadata := dict "name" $name "labels" (dict "giveway.dev/chart-policy" $digest) }}
  {{ lower $kind }}s.{{ $name }}: {{ dict "apiVersion" "giveway.dev/v1" "kind" $kind "metadata" $metadata "spec" $spec | toJson | quote }}
  {{- end }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "giveway.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {operator: In, values: [2]}}
  template:
    metadata:
      labels: {{- include "giveway.selector" "policy" | nindent 8 }}
    spec:
      serviceAccountName: giveway-policy
      restartPolicy: Never
      {{- include "giveway.placement" (list . .Values.operator) | indent 6 }}
      containers:
        - name: apply
          {{- include "giveway.image" . | nindent 10 }}
          command: [sh, apply-policy.sh]
          workingDir: /policy
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: {{- include "giveway.unprivileged" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: policy, mountPath: /policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: giveway-policy}
