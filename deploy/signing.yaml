# Signs a cancellation that is made with plain kubectl. Before Kubernetes 1.36 the API server needs
# --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true.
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
