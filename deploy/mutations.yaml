# Before Kubernetes 1.36 the API server needs --feature-gates=MutatingAdmissionPolicy=true and
# --runtime-config=admissionregistration.k8s.io/v1beta1=true for these. The first signs a cancellation that is made
# with plain kubectl.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: giveway-cancellations
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [giveway.dev], apiVersions: [v1], resources: [preemptiblejobs], operations: [UPDATE]}
  matchConditions:
    - name: cancels
      expression: >-
        !oldObject.spec.?cancel.orValue(false) && (object.spec.?cancel.orValue(false) ||
        object.spec.?array.?cancelled.orValue('') != oldObject.spec.?array.?cancelled.orValue(''))
    - name: is-unsigned
      expression: >-
        object.spec.?cancelledBy.orValue('') in ['', string(oldObject.spec.?cancelledBy.orValue(''))] &&
        !(request.userInfo.username.endsWith(':giveway-operator') &&
        authorizer.group('giveway.dev').resource('preemptiblejobs').subresource('status').check('patch').allowed())
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/spec/cancelledBy', value: request.userInfo.username}]"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: giveway-cancellations
spec:
  policyName: giveway-cancellations
---
# For a job that a command makes, the list of its fields' managers would be a third of its bytes, and a fifth of the
# cost of each write. The API server keeps no such list for an object that begins without one.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: giveway-submissions
spec:
  reinvocationPolicy: Never
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [giveway.dev], apiVersions: [v1], resources: [preemptiblejobs], operations: [CREATE]}
  matchConditions:
    - name: by-a-command
      expression: >-
        has(object.metadata.managedFields) &&
        object.metadata.managedFields.all(each, each.manager == 'giveway' && each.operation == 'Update')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'remove', path: '/metadata/managedFields'}]"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: giveway-submissions
spec:
  policyName: giveway-submissions
