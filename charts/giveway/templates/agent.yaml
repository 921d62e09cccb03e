{{- /* Takes the root context, and "agent" or "login". */}}
{{- define "giveway.agents" }}
{{- $role := last . }}
{{- with first . }}
{{- $agent := .Values.agent }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: giveway-{{ $role }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "giveway.labels" . | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  selector:
    matchLabels: {{- include "giveway.selector" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "giveway.selector" $role | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      hostPID: true
      hostNetwork: true
      {{- if eq $role "agent" }}
      {{- include "giveway.placement" (list . $agent) | indent 6 }}
      {{- else }}
      {{- include "giveway.placement" (list . .Values.login) | indent 6 }}
      {{- end }}
      {{- with .Values.login.nodes }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              {{- if eq $role "agent" }}
              - matchFields:
                  {{- range . }}
                  - {key: metadata.name, operator: NotIn, values: [{{ quote . }}]}
                  {{- end }}
              {{- else }}
              {{- range . }}
              - matchFields: [{key: metadata.name, operator: In, values: [{{ quote . }}]}]
              {{- end }}
              {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "giveway.image" . | nindent 10 }}
          # The host's resolver does not know Services, so the address comes from the kubelet. Jobs inherit
          # the limit on locked memory, and MPI over RDMA needs more than a container's.
          command:
            - /bin/sh
            - -c
            - |
              ulimit -l unlimited || echo "jobs keep this container's limit on locked memory" >&2
              exec /usr/local/bin/giveway-agent --operator "[${GIVEWAY_OPERATOR_SERVICE_HOST:?}]:7443" "$@"
            - giveway-agent
          args:
            - --enter-host
            - --ca-cert=/etc/giveway/ca.crt
            - --join-token-file=/etc/giveway/join-token
            - --node-name=$(NODE_NAME)
            - --address=$(NODE_ADDRESS)
            - {{ printf "--state-dir=%s" $agent.stateDir | quote }}
            - --log-level={{ $agent.logLevel }}
            {{- if eq $role "login" }}
            - --login-only
            {{- with .Values.login.profile }}
            - {{ printf "--profile=%s" . | quote }}
            {{- end }}
            {{- else }}
            - {{ printf "--cgroup=%s" $agent.cgroup | quote }}
            - --pool={{ $agent.pool }}
            {{- range $name, $value := $agent.labels }}
            - {{ printf "--label=%s=%s" $name $value | quote }}
            {{- end }}
            - --reserve-cpus={{ $agent.reserveCpus }}
            - --reserve-memory={{ $agent.reserveMemory }}
            {{- range $option, $file := dict "prolog" $agent.prolog "epilog" $agent.epilog "health-check" $agent.healthCheck }}
            {{- if $file }}
            - {{ printf "--%s=%s" $option $file | quote }}
            {{- end }}
            {{- end }}
            {{- if $agent.privateTmp }}
            - --private-tmp
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
          env:
            - name: PATH
              value: {{ quote $agent.path }}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          resources: {{- toYaml $agent.resources | nindent 12 }}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: credentials, mountPath: /etc/giveway, readOnly: true}
      volumes:
        - name: credentials
          secret:
            secretName: {{ include "giveway.secretName" . | quote }}
            defaultMode: 0400
            # Not the authority's key.
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: join-token, path: join-token}
{{- end }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- include "giveway.agents" (list . "agent") }}
{{- end }}
{{- if .Values.login.nodes }}
{{- include "giveway.agents" (list . "login") }}
{{- end }}
