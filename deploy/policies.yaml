# The rules that depend on who runs kubectl, which only the API server knows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: giveway-jobs
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [giveway.dev], apiVersions: [v1], resources: [preemptiblejobs], operations: [CREATE, UPDATE]}
  variables:
    - name: canceller
      expression: object.spec.?cancelledBy.orValue('')
    - name: isNewLimit
      expression: >-
        oldObject != null && oldObject.?status.?extendableTo.hasValue() && has(object.spec.timeLimit) &&
        object.spec.timeLimit != oldObject.spec.?timeLimit.orValue('')
    # The limit that is asked for, the most allowed, and the one that it has. CEL's duration() knows no days, so
    # they are read once as hours and once as next to nothing.
    - name: seconds
      expression: >-
        [object.spec.timeLimit, oldObject.status.extendableTo, oldObject.status.timeLimit].map(limit,
        24 * duration(limit.replace('d', 'h')).getSeconds() - 23 * duration(limit.replace('d', 'ns')).getSeconds())
  validations:
    - expression: >-
        !variables.isNewLimit || variables.seconds[0] <= variables.seconds[1] ||
        variables.seconds[0] <= variables.seconds[2] ||
        authorizer.group('giveway.dev').resource('jobtiers').check('update').allowed()
      messageExpression: >-
        'the job may be extended to at most ' + string(oldObject.status.extendableTo) +
        ', by the maxExtension of its tier; an administrator may give it more'
    # The operator gives the name of whoever asked it.
    - expression: >-
        variables.canceller in ['', string(request.userInfo.username)] ||
        (oldObject != null && variables.canceller == oldObject.spec.?cancelledBy.orValue('')) ||
        authorizer.group('giveway.dev').resource('preemptiblejobs').subresource('status').check('patch').allowed()
      messageExpression: "'spec.cancelledBy can only be your own name, ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: giveway-jobs
spec:
  policyName: giveway-jobs
  validationActions: [Deny]
---
# Jobs in such a namespace run as a Unix user, so whoever made it first could run anything as that user.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: giveway-namespaces
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}
  validations:
    - expression: >-
        !object.metadata.name.startsWith('giveway-user-') ||
        authorizer.group('giveway.dev').resource('unixusers').check('create').allowed()
      message: names that begin with giveway-user- are kept for Giveway's Unix users
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: giveway-namespaces
spec:
  policyName: giveway-namespaces
  validationActions: [Deny]
