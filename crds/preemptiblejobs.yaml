apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: preemptiblejobs.giveway.dev
spec:
  group: giveway.dev
  scope: Namespaced
  names:
    kind: PreemptibleJob
    plural: preemptiblejobs
    singular: preemptiblejob
    shortNames: [pjob]
    categories: [giveway]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .status.jobId
        - jsonPath: .status.phase
      additionalPrinterColumns:
        - {name: ID, type: integer, jsonPath: .status.jobId}
        - {name: Tier, type: string, jsonPath: .status.tier}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Attempt, type: integer, jsonPath: .status.attempt}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: User, type: string, jsonPath: .status.user, priority: 1}
        - {name: Account, type: string, jsonPath: .status.account, priority: 1}
        - {name: Nodes, type: string, jsonPath: .status.columns.nodes, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A batch job on one or more compute nodes. Its tier says which jobs it gives way to, and whether it
            is then requeued, frozen or cancelled.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: >-
                !oldSelf.spec.cancel || self.spec.cancel ||
                (has(oldSelf.status) && has(oldSelf.status.completionTime) &&
                (self.spec.restartRequest != oldSelf.spec.restartRequest ||
                (has(self.spec.array) && has(self.spec.array.restartRequests))))
              fieldPath: .spec.cancel
              message: cancel cannot be undone; once the job has ended, requeue it
            # A rule on the field itself would not run when it is added or removed. The API server runs every rule on
            # each write of the status too, and each look at a field of the spec costs it microseconds. So there are
            # two rules for all fields, which end at once if the phase differs: such a write cannot change the spec.
            - rule: >-
                (has(self.status) && (!has(oldSelf.status) || has(self.status.phase) &&
                (!has(oldSelf.status.phase) || self.status.phase != oldSelf.status.phase))) ||
                (has(self.spec.command) ? has(oldSelf.spec.command) && self.spec.command == oldSelf.spec.command : !has(oldSelf.spec.command)) &&
                (has(self.spec.script) ? has(oldSelf.spec.script) && self.spec.script == oldSelf.spec.script : !has(oldSelf.spec.script)) &&
                (has(self.spec.image) ? has(oldSelf.spec.image) && self.spec.image == oldSelf.spec.image : !has(oldSelf.spec.image)) &&
                (has(self.spec.workingDir) ? has(oldSelf.spec.workingDir) && self.spec.workingDir == oldSelf.spec.workingDir : !has(oldSelf.spec.workingDir)) &&
                (has(self.spec.output) ? has(oldSelf.spec.output) && self.spec.output == oldSelf.spec.output : !has(oldSelf.spec.output)) &&
                (has(self.spec.error) ? has(oldSelf.spec.error) && self.spec.error == oldSelf.spec.error : !has(oldSelf.spec.error)) &&
                (has(self.spec.signal) ? has(oldSelf.spec.signal) && self.spec.signal == oldSelf.spec.signal : !has(oldSelf.spec.signal)) &&
                (has(self.spec.array) ? has(oldSelf.spec.array) && self.spec.array.indices == oldSelf.spec.array.indices : !has(oldSelf.spec.array)) &&
                (has(self.spec.args) ? has(oldSelf.spec.args) && self.spec.args == oldSelf.spec.args : !has(oldSelf.spec.args)) &&
                ((has(self.spec.checkpoint) && self.spec.checkpoint) == (has(oldSelf.spec.checkpoint) && oldSelf.spec.checkpoint)) &&
                (has(self.spec.requeue) ? has(oldSelf.spec.requeue) && self.spec.requeue == oldSelf.spec.requeue : !has(oldSelf.spec.requeue)) &&
                (has(self.spec.sealedEnv) ? has(oldSelf.spec.sealedEnv) && self.spec.sealedEnv == oldSelf.spec.sealedEnv : !has(oldSelf.spec.sealedEnv)) &&
                (has(self.spec.umask) ? has(oldSelf.spec.umask) && self.spec.umask == oldSelf.spec.umask : !has(oldSelf.spec.umask)) &&
                (has(self.spec.ulimits) ? has(oldSelf.spec.ulimits) && self.spec.ulimits == oldSelf.spec.ulimits : !has(oldSelf.spec.ulimits)) &&
                (has(self.spec.interactive) ? has(oldSelf.spec.interactive) && self.spec.interactive == oldSelf.spec.interactive : !has(oldSelf.spec.interactive)) &&
                (has(self.spec.switches) ? has(oldSelf.spec.switches) && self.spec.switches == oldSelf.spec.switches : !has(oldSelf.spec.switches)) &&
                (has(self.spec.mounts) ? has(oldSelf.spec.mounts) && self.spec.mounts == oldSelf.spec.mounts : !has(oldSelf.spec.mounts)) &&
                (has(self.spec.imagePullSecrets) ? has(oldSelf.spec.imagePullSecrets) && self.spec.imagePullSecrets == oldSelf.spec.imagePullSecrets : !has(oldSelf.spec.imagePullSecrets)) &&
                (has(self.spec.input) ? has(oldSelf.spec.input) && self.spec.input == oldSelf.spec.input : !has(oldSelf.spec.input)) &&
                (has(self.spec.loginEnv) ? has(oldSelf.spec.loginEnv) && self.spec.loginEnv == oldSelf.spec.loginEnv : !has(oldSelf.spec.loginEnv)) &&
                (has(self.spec.exclusiveUser) ? has(oldSelf.spec.exclusiveUser) && self.spec.exclusiveUser == oldSelf.spec.exclusiveUser : !has(oldSelf.spec.exclusiveUser)) &&
                (has(self.spec.nodeMinimums) ? has(oldSelf.spec.nodeMinimums) && self.spec.nodeMinimums == oldSelf.spec.nodeMinimums : !has(oldSelf.spec.nodeMinimums)) &&
                (has(self.spec.components) ? has(oldSelf.spec.components) && self.spec.components == oldSelf.spec.components : !has(oldSelf.spec.components)) &&
                (self.spec.openMode == oldSelf.spec.openMode) &&
                (self.spec.exclusive == oldSelf.spec.exclusive) &&
                (self.spec.opportunistic == oldSelf.spec.opportunistic)
              fieldPath: .spec
              messageExpression: >-
                (!(has(self.spec.interactive) ? has(oldSelf.spec.interactive) && self.spec.interactive == oldSelf.spec.interactive : !has(oldSelf.spec.interactive)) ? 'interactive' :
                !(has(self.spec.command) ? has(oldSelf.spec.command) && self.spec.command == oldSelf.spec.command : !has(oldSelf.spec.command)) ? 'command' :
                !(has(self.spec.script) ? has(oldSelf.spec.script) && self.spec.script == oldSelf.spec.script : !has(oldSelf.spec.script)) ? 'script' :
                !(has(self.spec.image) ? has(oldSelf.spec.image) && self.spec.image == oldSelf.spec.image : !has(oldSelf.spec.image)) ? 'image' :
                !(has(self.spec.workingDir) ? has(oldSelf.spec.workingDir) && self.spec.workingDir == oldSelf.spec.workingDir : !has(oldSelf.spec.workingDir)) ? 'workingDir' :
                !(has(self.spec.output) ? has(oldSelf.spec.output) && self.spec.output == oldSelf.spec.output : !has(oldSelf.spec.output)) ? 'output' :
                !(has(self.spec.error) ? has(oldSelf.spec.error) && self.spec.error == oldSelf.spec.error : !has(oldSelf.spec.error)) ? 'error' :
                !(has(self.spec.signal) ? has(oldSelf.spec.signal) && self.spec.signal == oldSelf.spec.signal : !has(oldSelf.spec.signal)) ? 'signal' :
                !(has(self.spec.array) ? has(oldSelf.spec.array) && self.spec.array.indices == oldSelf.spec.array.indices : !has(oldSelf.spec.array)) ? 'array.indices' :
                !(has(self.spec.args) ? has(oldSelf.spec.args) && self.spec.args == oldSelf.spec.args : !has(oldSelf.spec.args)) ? 'args' :
                !((has(self.spec.checkpoint) && self.spec.checkpoint) == (has(oldSelf.spec.checkpoint) && oldSelf.spec.checkpoint)) ? 'checkpoint' :
                !(has(self.spec.requeue) ? has(oldSelf.spec.requeue) && self.spec.requeue == oldSelf.spec.requeue : !has(oldSelf.spec.requeue)) ? 'requeue' :
                !(has(self.spec.sealedEnv) ? has(oldSelf.spec.sealedEnv) && self.spec.sealedEnv == oldSelf.spec.sealedEnv : !has(oldSelf.spec.sealedEnv)) ? 'sealedEnv' :
                !(has(self.spec.umask) ? has(oldSelf.spec.umask) && self.spec.umask == oldSelf.spec.umask : !has(oldSelf.spec.umask)) ? 'umask' :
                !(has(self.spec.ulimits) ? has(oldSelf.spec.ulimits) && self.spec.ulimits == oldSelf.spec.ulimits : !has(oldSelf.spec.ulimits)) ? 'ulimits' :
                !(has(self.spec.switches) ? has(oldSelf.spec.switches) && self.spec.switches == oldSelf.spec.switches : !has(oldSelf.spec.switches)) ? 'switches' :
                !(has(self.spec.mounts) ? has(oldSelf.spec.mounts) && self.spec.mounts == oldSelf.spec.mounts : !has(oldSelf.spec.mounts)) ? 'mounts' :
                !(has(self.spec.imagePullSecrets) ? has(oldSelf.spec.imagePullSecrets) && self.spec.imagePullSecrets == oldSelf.spec.imagePullSecrets : !has(oldSelf.spec.imagePullSecrets)) ? 'imagePullSecrets' :
                !(has(self.spec.input) ? has(oldSelf.spec.input) && self.spec.input == oldSelf.spec.input : !has(oldSelf.spec.input)) ? 'input' :
                !(has(self.spec.loginEnv) ? has(oldSelf.spec.loginEnv) && self.spec.loginEnv == oldSelf.spec.loginEnv : !has(oldSelf.spec.loginEnv)) ? 'loginEnv' :
                !(has(self.spec.exclusiveUser) ? has(oldSelf.spec.exclusiveUser) && self.spec.exclusiveUser == oldSelf.spec.exclusiveUser : !has(oldSelf.spec.exclusiveUser)) ? 'exclusiveUser' :
                !(has(self.spec.nodeMinimums) ? has(oldSelf.spec.nodeMinimums) && self.spec.nodeMinimums == oldSelf.spec.nodeMinimums : !has(oldSelf.spec.nodeMinimums)) ? 'nodeMinimums' :
                !(has(self.spec.components) ? has(oldSelf.spec.components) && self.spec.components == oldSelf.spec.components : !has(oldSelf.spec.components)) ? 'components' :
                !(self.spec.openMode == oldSelf.spec.openMode) ? 'openMode' :
                !(self.spec.exclusive == oldSelf.spec.exclusive) ? 'exclusive' :
                'opportunistic') + ' is immutable'
            - rule: >-
                (has(self.status) && (!has(oldSelf.status) || has(self.status.phase) &&
                (!has(oldSelf.status.phase) || self.status.phase != oldSelf.status.phase))) ||
                !has(oldSelf.status) || !has(oldSelf.status.startTime) ||
                (has(self.spec.displayName) ? has(oldSelf.spec.displayName) && self.spec.displayName == oldSelf.spec.displayName : !has(oldSelf.spec.displayName)) &&
                (has(self.spec.tier) ? has(oldSelf.spec.tier) && self.spec.tier == oldSelf.spec.tier : !has(oldSelf.spec.tier)) &&
                (has(self.spec.account) ? has(oldSelf.spec.account) && self.spec.account == oldSelf.spec.account : !has(oldSelf.spec.account)) &&
                (has(self.spec.nodes) ? has(oldSelf.spec.nodes) && self.spec.nodes == oldSelf.spec.nodes : !has(oldSelf.spec.nodes)) &&
                (has(self.spec.maxNodes) ? has(oldSelf.spec.maxNodes) && self.spec.maxNodes == oldSelf.spec.maxNodes : !has(oldSelf.spec.maxNodes)) &&
                (has(self.spec.tasksPerNode) ? has(oldSelf.spec.tasksPerNode) && self.spec.tasksPerNode == oldSelf.spec.tasksPerNode : !has(oldSelf.spec.tasksPerNode)) &&
                (has(self.spec.resources) ? has(oldSelf.spec.resources) && self.spec.resources == oldSelf.spec.resources : !has(oldSelf.spec.resources)) &&
                (has(self.spec.licenses) ? has(oldSelf.spec.licenses) && self.spec.licenses == oldSelf.spec.licenses : !has(oldSelf.spec.licenses)) &&
                (has(self.spec.tasks) ? has(oldSelf.spec.tasks) && self.spec.tasks == oldSelf.spec.tasks : !has(oldSelf.spec.tasks)) &&
                (has(self.spec.env) ? has(oldSelf.spec.env) && self.spec.env == oldSelf.spec.env : !has(oldSelf.spec.env)) &&
                (has(self.spec.notBefore) ? has(oldSelf.spec.notBefore) && self.spec.notBefore == oldSelf.spec.notBefore : !has(oldSelf.spec.notBefore)) &&
                (has(self.spec.deadline) ? has(oldSelf.spec.deadline) && self.spec.deadline == oldSelf.spec.deadline : !has(oldSelf.spec.deadline)) &&
                (has(self.spec.timeMin) ? has(oldSelf.spec.timeMin) && self.spec.timeMin == oldSelf.spec.timeMin : !has(oldSelf.spec.timeMin)) &&
                (has(self.spec.nodeSelector) ? has(oldSelf.spec.nodeSelector) && self.spec.nodeSelector == oldSelf.spec.nodeSelector : !has(oldSelf.spec.nodeSelector)) &&
                (has(self.spec.nodeSelectors) ? has(oldSelf.spec.nodeSelectors) && self.spec.nodeSelectors == oldSelf.spec.nodeSelectors : !has(oldSelf.spec.nodeSelectors)) &&
                (has(self.spec.sameSelector) ? has(oldSelf.spec.sameSelector) && self.spec.sameSelector == oldSelf.spec.sameSelector : !has(oldSelf.spec.sameSelector)) &&
                (has(self.spec.nodeNames) ? has(oldSelf.spec.nodeNames) && self.spec.nodeNames == oldSelf.spec.nodeNames : !has(oldSelf.spec.nodeNames)) &&
                (has(self.spec.excludeNodes) ? has(oldSelf.spec.excludeNodes) && self.spec.excludeNodes == oldSelf.spec.excludeNodes : !has(oldSelf.spec.excludeNodes)) &&
                (has(self.spec.pools) ? has(oldSelf.spec.pools) && self.spec.pools == oldSelf.spec.pools : !has(oldSelf.spec.pools)) &&
                (has(self.spec.reservation) ? has(oldSelf.spec.reservation) && self.spec.reservation == oldSelf.spec.reservation : !has(oldSelf.spec.reservation)) &&
                (has(self.spec.dependsOn) ? has(oldSelf.spec.dependsOn) && self.spec.dependsOn == oldSelf.spec.dependsOn : !has(oldSelf.spec.dependsOn)) &&
                (has(self.spec.anyDependency) ? has(oldSelf.spec.anyDependency) && self.spec.anyDependency == oldSelf.spec.anyDependency : !has(oldSelf.spec.anyDependency)) &&
                (has(self.spec.singleton) ? has(oldSelf.spec.singleton) && self.spec.singleton == oldSelf.spec.singleton : !has(oldSelf.spec.singleton)) &&
                (has(self.spec.nice) ? has(oldSelf.spec.nice) && self.spec.nice == oldSelf.spec.nice : !has(oldSelf.spec.nice))
              fieldPath: .spec
              messageExpression: >-
                (!(has(self.spec.displayName) ? has(oldSelf.spec.displayName) && self.spec.displayName == oldSelf.spec.displayName : !has(oldSelf.spec.displayName)) ? 'displayName' :
                !(has(self.spec.tier) ? has(oldSelf.spec.tier) && self.spec.tier == oldSelf.spec.tier : !has(oldSelf.spec.tier)) ? 'tier' :
                !(has(self.spec.account) ? has(oldSelf.spec.account) && self.spec.account == oldSelf.spec.account : !has(oldSelf.spec.account)) ? 'account' :
                !(has(self.spec.nodes) ? has(oldSelf.spec.nodes) && self.spec.nodes == oldSelf.spec.nodes : !has(oldSelf.spec.nodes)) ? 'nodes' :
                !(has(self.spec.maxNodes) ? has(oldSelf.spec.maxNodes) && self.spec.maxNodes == oldSelf.spec.maxNodes : !has(oldSelf.spec.maxNodes)) ? 'maxNodes' :
                !(has(self.spec.tasksPerNode) ? has(oldSelf.spec.tasksPerNode) && self.spec.tasksPerNode == oldSelf.spec.tasksPerNode : !has(oldSelf.spec.tasksPerNode)) ? 'tasksPerNode' :
                !(has(self.spec.resources) ? has(oldSelf.spec.resources) && self.spec.resources == oldSelf.spec.resources : !has(oldSelf.spec.resources)) ? 'resources' :
                !(has(self.spec.licenses) ? has(oldSelf.spec.licenses) && self.spec.licenses == oldSelf.spec.licenses : !has(oldSelf.spec.licenses)) ? 'licenses' :
                !(has(self.spec.tasks) ? has(oldSelf.spec.tasks) && self.spec.tasks == oldSelf.spec.tasks : !has(oldSelf.spec.tasks)) ? 'tasks' :
                !(has(self.spec.env) ? has(oldSelf.spec.env) && self.spec.env == oldSelf.spec.env : !has(oldSelf.spec.env)) ? 'env' :
                !(has(self.spec.notBefore) ? has(oldSelf.spec.notBefore) && self.spec.notBefore == oldSelf.spec.notBefore : !has(oldSelf.spec.notBefore)) ? 'notBefore' :
                !(has(self.spec.deadline) ? has(oldSelf.spec.deadline) && self.spec.deadline == oldSelf.spec.deadline : !has(oldSelf.spec.deadline)) ? 'deadline' :
                !(has(self.spec.timeMin) ? has(oldSelf.spec.timeMin) && self.spec.timeMin == oldSelf.spec.timeMin : !has(oldSelf.spec.timeMin)) ? 'timeMin' :
                !(has(self.spec.nodeSelector) ? has(oldSelf.spec.nodeSelector) && self.spec.nodeSelector == oldSelf.spec.nodeSelector : !has(oldSelf.spec.nodeSelector)) ? 'nodeSelector' :
                !(has(self.spec.nodeSelectors) ? has(oldSelf.spec.nodeSelectors) && self.spec.nodeSelectors == oldSelf.spec.nodeSelectors : !has(oldSelf.spec.nodeSelectors)) ? 'nodeSelectors' :
                !(has(self.spec.sameSelector) ? has(oldSelf.spec.sameSelector) && self.spec.sameSelector == oldSelf.spec.sameSelector : !has(oldSelf.spec.sameSelector)) ? 'sameSelector' :
                !(has(self.spec.nodeNames) ? has(oldSelf.spec.nodeNames) && self.spec.nodeNames == oldSelf.spec.nodeNames : !has(oldSelf.spec.nodeNames)) ? 'nodeNames' :
                !(has(self.spec.excludeNodes) ? has(oldSelf.spec.excludeNodes) && self.spec.excludeNodes == oldSelf.spec.excludeNodes : !has(oldSelf.spec.excludeNodes)) ? 'excludeNodes' :
                !(has(self.spec.pools) ? has(oldSelf.spec.pools) && self.spec.pools == oldSelf.spec.pools : !has(oldSelf.spec.pools)) ? 'pools' :
                !(has(self.spec.reservation) ? has(oldSelf.spec.reservation) && self.spec.reservation == oldSelf.spec.reservation : !has(oldSelf.spec.reservation)) ? 'reservation' :
                !(has(self.spec.dependsOn) ? has(oldSelf.spec.dependsOn) && self.spec.dependsOn == oldSelf.spec.dependsOn : !has(oldSelf.spec.dependsOn)) ? 'dependsOn' :
                !(has(self.spec.anyDependency) ? has(oldSelf.spec.anyDependency) && self.spec.anyDependency == oldSelf.spec.anyDependency : !has(oldSelf.spec.anyDependency)) ? 'anyDependency' :
                !(has(self.spec.singleton) ? has(oldSelf.spec.singleton) && self.spec.singleton == oldSelf.spec.singleton : !has(oldSelf.spec.singleton)) ? 'singleton' :
                'nice') + ' is immutable once the job has started'
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: >-
                What to run, and what it needs. Its size, place, tier and turn can change until it first starts.
                After that only timeLimit, changedTimeLimit, hold, suspend, cancel, cancelledBy, restartRequest,
                backoffLimit, ttlAfterFinished, comment, mail and all of array but its indices can.
              type: object
              properties:
                displayName:
                  description: >-
                    A name of any form, shown as typed. The job finds it in SLURM_JOB_NAME, and %x stands for
                    it. Without it, metadata.name.
                  type: string
                  maxLength: 256
                  pattern: &withoutNul '^[^\x00]*$'
                tier:
                  description: The name of the job's JobTier. Without it, the tier that is marked as the default.
                  type: string
                  maxLength: 253
                  pattern: &objectName '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                account:
                  description: >-
                    The Account to charge, for a user who is in several. Without it, the user's oldest. The job
                    does not start if its user is not a member.
                  type: string
                  maxLength: 253
                  pattern: *withoutNul
                # nodes, tasksPerNode, cpus and memory get their defaults in the operator: a default here
                # would hide whether the field was given.
                nodes:
                  description: >-
                    How many nodes the job needs. They all start together, or none does. Without it, one
                    node, or as few as hold `tasks`. It is never fewer than `nodeNames` lists. With
                    `maxNodes` it is the least.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 100000
                maxNodes:
                  description: >-
                    The most nodes that the job takes. With `tasks`, they go on as few nodes from `nodes` to
                    this as hold them. Without, the job takes as many in that range as are free when it starts.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 100000
                tasksPerNode: &tasksPerNode
                  description: How many tasks a bare `srun` starts on each node. Without it, one.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65536
                resources: &nodeResources
                  description: What the job needs on each of its nodes.
                  type: object
                  properties:
                    cpus:
                      description: CPUs on each node. Without it, one.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 65536
                    memory:
                      description: >-
                        Memory on each node, such as 512Mi or 50Gi. Without it, 1Gi or the pool's
                        defaultMemoryPerCpu for each CPU, or all of the node's if the job is exclusive.
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: &quantity '^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP]|[eE][0-9]{1,2})?$'
                      # The upper bound keeps memory times nodes within 64 bits.
                      x-kubernetes-validations: &memoryRules
                        - rule: "type(self) == int || !self.endsWith('m')"
                          message: the suffix m means thousandths of a byte; for megabytes of memory write Mi or M
                        - rule: >-
                            type(self) == int ? self >= 1 && self <= 70368744177664 :
                            self.matches('^[0-9.]+([a-zA-Z]i?|[eE][0-9][0-9]?)?$') && isQuantity(self) &&
                            !quantity(self).isLessThan(quantity('1')) &&
                            !quantity(self).isGreaterThan(quantity('64Ti'))
                          message: memory must be a positive quantity such as 512Mi or 50Gi, and at most 64Ti
                    gpus:
                      description: GPUs on each node. The job finds their indices in CUDA_VISIBLE_DEVICES.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 1024
                      default: 0
                    gpuType:
                      description: >-
                        The kind of GPU. A node matches if its label giveway.dev/gpu-type is this, or holds it
                        as whole words between dashes, in any case: h100 matches nvidia-h100-80gb-hbm3.
                      type: string
                      maxLength: 63
                      pattern: &labelValue '^[A-Za-z0-9][-A-Za-z0-9_.]*$'
                    extra:
                      description: >-
                        The site's own counted things that the job needs on each node, by name, such as
                        {scratch: 100}. A ComputeNode offers them in status.capacity.extra.
                      type: object
                      maxProperties: 16
                      additionalProperties:
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 1000000000000
                      x-kubernetes-validations:
                        - rule: "self.all(key, size(key) <= 63 && key.matches('^[a-z][-a-z0-9_.]*$'))"
                          message: each key must be up to 63 lower-case letters, digits, -, _ and ., and begin with a letter
                        - rule: "!('gpu' in self)"
                          message: ask for GPUs with resources.gpus
                  x-kubernetes-validations:
                    - rule: "!has(self.gpuType) || self.gpus > 0"
                      fieldPath: .gpuType
                      message: gpuType needs gpus of at least 1
                licenses:
                  description: >-
                    How many of each License the job needs, such as {matlab: 2}. They are counted for the whole
                    cluster, not for each node.
                  type: object
                  maxProperties: 16
                  additionalProperties:
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1000000000
                  x-kubernetes-validations:
                    - rule: >-
                        self.all(key, size(key) <= 253 &&
                        key.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'))
                      message: each key must be the name of a License, in lower case
                tasks:
                  description: >-
                    Tasks for the scheduler to spread, over `nodes` if that is given and otherwise over as few
                    nodes as it can. Takes the place of tasksPerNode and resources.cpus.
                  type: object
                  properties:
                    count:
                      description: How many tasks there are in all.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100000
                      default: 1
                    cpus:
                      description: CPUs for each task.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 65536
                      default: 1
                    memory:
                      description: Memory for each task. Takes the place of resources.memory.
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: *quantity
                      x-kubernetes-validations: *memoryRules
                    maxPerNode:
                      description: The most tasks on any one node.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100000
                command:
                  description: A program and its arguments, run on every node with no shell. Give this or `script`.
                  type: array
                  minItems: 1
                  maxItems: 4096
                  items:
                    type: string
                    maxLength: 131000
                    pattern: *withoutNul
                  x-kubernetes-validations:
                    - rule: "size(self) == 0 || self[0] != ''"
                      message: command must start with the name of a program
                script:
                  description: >-
                    A script that runs once, on the first node, and reaches the others with srun or mpirun.
                    Give this or `command`.
                  type: string
                  minLength: 1
                  maxLength: 200000
                  pattern: *withoutNul
                args:
                  description: The arguments of `script`.
                  type: array
                  maxItems: 4096
                  items:
                    type: string
                    maxLength: 131000
                    pattern: *withoutNul
                image:
                  description: >-
                    An image to run the job in, under Apptainer: docker://NAME, oci-archive:PATH, or the path
                    of a SIF file or a sandbox folder. Without it the job runs on the node's own system.
                  type: string
                  maxLength: 4096
                  pattern: *withoutNul
                imagePullSecrets:
                  description: >-
                    Secrets with a name and a password for the image's registry, as `kubectl create secret
                    docker-registry` makes them. The job's namespace must have opened them to jobs.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The name of the Secret.
                        type: string
                        maxLength: 253
                        pattern: *objectName
                mounts:
                  description: >-
                    Folders or files of the node to show in the image, beside the home and the working folder.
                    They are reached with the rights of the job's user.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [hostPath]
                    properties:
                      hostPath:
                        description: The absolute path on the node.
                        type: string
                        maxLength: 4096
                        pattern: &absolutePath '^/[^\x00\n\r]*$'
                      mountPath:
                        description: The absolute path in the image. Without it, the same as on the node.
                        type: string
                        maxLength: 4096
                        pattern: *absolutePath
                      readOnly:
                        description: If true, the job cannot write there.
                        type: boolean
                env:
                  description: >-
                    Environment variables for the job's processes. They win over an image's. Whoever may read
                    the job can read each `value`, so keep tokens in a Secret.
                  type: array
                  maxItems: 4096
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    # Or managedFields would list each variable's fields, and every write would pay for them.
                    x-kubernetes-map-type: atomic
                    required: [name]
                    properties:
                      name:
                        description: The variable's name. It cannot contain `=`.
                        type: string
                        maxLength: 512
                        pattern: '^[^=\x00]+$'
                      value:
                        description: The variable's value, taken as it stands.
                        type: string
                        maxLength: 130000
                        pattern: *withoutNul
                      valueFrom:
                        description: >-
                          In place of `value`: a key of a Secret or a ConfigMap that the job's namespace has
                          opened to jobs. It is read at each start, and the job waits while it is lacking.
                        type: object
                        properties:
                          secretKeyRef:
                            description: A key of a Secret.
                            type: object
                            required: [name, key]
                            properties: &keyRef
                              name:
                                description: The name of the object.
                                type: string
                                maxLength: 253
                                pattern: *objectName
                              key:
                                description: The key whose value the variable gets.
                                type: string
                                maxLength: 253
                                pattern: '^[-._a-zA-Z0-9]+$'
                              optional:
                                description: If true, the variable is left unset where the object or the key is missing.
                                type: boolean
                          configMapKeyRef:
                            description: A key of a ConfigMap.
                            type: object
                            required: [name, key]
                            properties: *keyRef
                        x-kubernetes-validations:
                          - rule: "has(self.secretKeyRef) != has(self.configMapKeyRef)"
                            message: give exactly one of secretKeyRef and configMapKeyRef
                    # Not a rule: it would run for each variable of every job.
                    not: {required: [value, valueFrom]}
                sealedEnv:
                  description: >-
                    The variables of the shell that submitted the job, as sbatch has encrypted them. Only the
                    operator can open them, and only for this namespace. `env` and an image's variables win.
                  type: string
                  maxLength: 720000
                umask:
                  description: The job's umask, in octal and in quotes, such as "027". Without it, "077".
                  type: string
                  maxLength: 4
                  pattern: '^0?[0-7]{3}$'
                ulimits:
                  description: >-
                    Soft limits for each process, as a number or `unlimited`. They go no higher than the node's
                    hard limits. Those left out are the agent's own.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    as:
                      description: Address space, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: &ulimit '^(unlimited|[0-9]{1,19})$'
                    core:
                      description: The size of a core dump, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    cpu:
                      description: CPU time, in seconds.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    data:
                      description: The data segment, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    fsize:
                      description: The size of a file, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    memlock:
                      description: Locked memory, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    nofile:
                      description: Open files.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    nproc:
                      description: The user's processes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    rss:
                      description: Resident memory, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                    stack:
                      description: The stack, in bytes.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 19
                      pattern: *ulimit
                workingDir:
                  description: The absolute path of the folder that the job starts in. Without it, the user's home.
                  type: string
                  maxLength: 4096
                  pattern: *withoutNul
                  x-kubernetes-validations:
                    - rule: "self.startsWith('/')"
                      message: workingDir must be an absolute path
                output:
                  description: >-
                    The file for standard output, relative to the working folder. Takes Slurm's patterns:
                    %j (job id), %x (name), %N (node), %u (user), %A (array id), %a (array index) and %%.
                    Without it, slurm-%j.out, or slurm-%A_%a.out for an array. Unless it has %N, a command's
                    second node writes to NAME.rank-1, and so on.
                  type: string
                  maxLength: 4096
                  pattern: *withoutNul
                error:
                  description: The file for standard error, written like `output`. Without it, the output file.
                  type: string
                  maxLength: 4096
                  pattern: *withoutNul
                input:
                  description: The file for standard input, written like `output`. Without it, the job reads nothing.
                  type: string
                  maxLength: 4096
                  pattern: *withoutNul
                loginEnv:
                  description: >-
                    If true, the job also gets the variables that its user's login shell sets on the node. Every
                    other source of variables wins over them.
                  type: boolean
                comment:
                  description: A note of any form, which squeue and sacct show to the job's owner.
                  type: string
                  maxLength: 1024
                  pattern: *withoutNul
                nice:
                  description: Within its tier's priority, the job waits behind all that have a lower number. Without it, 0.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                deadline:
                  description: >-
                    The job fails with reason DeadlineExceeded once it could no longer start and have its timeMin
                    or timeLimit by this time. An attempt's limit is cut to what is left; a freeze or a later
                    extension can carry it past.
                  type: string
                  maxLength: 64
                  allOf: [{format: date-time}]
                mail:
                  description: Mail to send about the job, where the site has a mail server.
                  type: object
                  required: [events]
                  properties:
                    to:
                      description: Addresses or logins. Without it, the login of the job's user.
                      type: array
                      maxItems: 10
                      items:
                        type: string
                        maxLength: 254
                        pattern: '^[A-Za-z0-9_][-A-Za-z0-9._+='']*(@[A-Za-z0-9_][-A-Za-z0-9._]*)?$'
                    events:
                      description: >-
                        What to tell of. An array gets one mail for its start and one for its end, and with
                        ArrayTasks those of each task too.
                      type: array
                      minItems: 1
                      maxItems: 16
                      items:
                        type: string
                        enum: [Begin, End, Fail, Requeue, Preempt, Budget, InvalidDepend, TimeLimit, TimeLimit90,
                               TimeLimit80, TimeLimit50, ArrayTasks]
                openMode:
                  description: >-
                    What becomes of output files that exist already. With Truncate each attempt starts with
                    an empty file, and what attempt 1 wrote is kept as NAME.attempt-1. With Append all stays.
                  type: string
                  enum: [Append, Truncate]
                  default: Truncate
                notBefore:
                  description: The job does not start before this time. Until then it is in nobody's way.
                  type: string
                  maxLength: 64
                  # Hidden from the rules. They cannot read every time that the format allows, such as one
                  # with a lower-case t, and would then refuse each write of the job's status.
                  allOf: [{format: date-time}]
                timeLimit:
                  description: >-
                    The longest that one attempt may run, such as 90s, 1h30m or 2d. Time spent frozen does not
                    count. It can be changed while the job runs. Without it, the tier's defaultTimeLimit.
                  type: string
                  maxLength: 32
                  pattern: &duration '^([0-9]+[dhms])+$'
                  x-kubernetes-validations:
                    # Few enough digits that a duration still fits 64 bits as nanoseconds.
                    - &boundedDuration
                      rule: "self.matches('^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}m|[0-9]{1,8}s){1,4}$')"
                      message: must be a duration such as 90s, 15m, 1h30m or 2d, and at most 9999d or 99999h
                    - &positiveDuration
                      rule: "self.matches('[1-9]')"
                      message: must be longer than zero
                changedTimeLimit:
                  description: >-
                    The limit that `giveway extend` or `scontrol` has set. It stands apart from timeLimit so that
                    the job's manifest can be applied again, and lapses when timeLimit changes.
                  type: object
                  required: [to]
                  properties:
                    to:
                      description: The limit that takes the place of timeLimit.
                      type: string
                      maxLength: 32
                      pattern: *duration
                      x-kubernetes-validations: [*boundedDuration, *positiveDuration]
                    from:
                      description: The timeLimit whose place it takes. Without it, the job has none.
                      type: string
                      maxLength: 32
                      pattern: *duration
                      x-kubernetes-validations: [*boundedDuration, *positiveDuration]
                timeMin:
                  description: >-
                    The shortest time limit that the job accepts in order to start sooner. It gets the whole
                    gap that it starts in, and finds the seconds in GIVEWAY_TIME_LIMIT.
                  type: string
                  maxLength: 32
                  pattern: *duration
                  x-kubernetes-validations: [*boundedDuration, *positiveDuration]
                signal:
                  description: >-
                    A warning that lets the job save its work. It comes ahead of the time limit, and in place
                    of SIGTERM at the start of a preemption's grace period.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: The signal, with or without SIG in front.
                      type: string
                      enum: [HUP, INT, QUIT, USR1, USR2, TERM, ALRM, URG, XCPU, CONT,
                             SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM, SIGALRM, SIGURG, SIGXCPU, SIGCONT]
                    before:
                      description: How long before the time limit the signal is sent.
                      type: string
                      maxLength: 32
                      pattern: *duration
                      default: 60s
                      x-kubernetes-validations: [*boundedDuration]
                    target:
                      description: >-
                        Who gets the signal: All of the job's processes, only the Main one (the script or the
                        command), or only the Steps that srun started.
                      type: string
                      enum: [All, Main, Steps]
                      default: All
                nodeSelector:
                  description: Labels that each of the job's ComputeNodes must have.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: *withoutNul
                  x-kubernetes-validations:
                    - rule: "self.all(key, size(key) <= 317 && key.matches('^[-A-Za-z0-9_./]+$'))"
                      message: the keys of nodeSelector must be names of labels
                nodeSelectors: &nodeSelectors
                  description: Sets of labels, of which each of the job's ComputeNodes must have at least one whole.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    maxProperties: 16
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: *withoutNul
                sameSelector:
                  description: >-
                    If true, all the job's nodes match the same one of nodeSelectors, such as one rack. So do those
                    of each component that repeats that list.
                  type: boolean
                nodeMinimums:
                  description: The least that each of the job's nodes must have in its status.build. Nothing is set aside.
                  type: object
                  properties:
                    sockets:
                      description: Sockets.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 2147483647
                    coresPerSocket:
                      description: Cores in each socket.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 2147483647
                    tmpDisk:
                      description: The size of the file system of /tmp, such as 100Gi.
                      x-kubernetes-int-or-string: true
                      maxLength: 32
                      pattern: *quantity
                      x-kubernetes-validations:
                        - rule: >-
                            type(self) == int ? self >= 1 && self <= 72057594037927936 :
                            self.matches('^[0-9.]+([a-zA-Z]i?|[eE][0-9][0-9]?)?$') && isQuantity(self) &&
                            !quantity(self).isLessThan(quantity('1')) &&
                            !quantity(self).isGreaterThan(quantity('64Pi'))
                          message: tmpDisk must be a positive quantity such as 100Gi, and at most 64Pi
                nodeNames:
                  description: ComputeNodes that must be among the job's nodes.
                  type: array
                  maxItems: 4096
                  items: &nodeName
                    type: string
                    maxLength: 253
                    pattern: *objectName
                excludeNodes:
                  description: ComputeNodes that the job must not run on.
                  type: array
                  maxItems: 4096
                  items: *nodeName
                pools: &pools
                  description: >-
                    The pools of nodes that the job may run in. One that can never fit the job is passed over.
                    Without it, the default ComputePool if there is one, and otherwise any pool.
                  type: array
                  maxItems: 64
                  items:
                    type: string
                    maxLength: 63
                    pattern: *labelValue
                reservation:
                  description: >-
                    The name of a Reservation. The job runs only on its nodes and within its time, and waits
                    if there is none of that name or its account is not in it.
                  type: string
                  maxLength: 253
                  pattern: *objectName
                exclusive:
                  description: >-
                    If true, no other job runs on this job's nodes. It has all their CPUs, and all their memory
                    unless it names an amount.
                  type: boolean
                  default: false
                exclusiveUser:
                  description: If true, only jobs of the same namespace run on this job's nodes beside it.
                  type: boolean
                components:
                  description: >-
                    Further nodes of another size or kind. All start together with the job's own, each on nodes
                    of its own, and give way together. Not with tasks, maxNodes, switches or checkpoint.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      hetGroup:
                        description: >-
                          The number by which `srun --het-group` names these nodes. A bare srun uses group 0,
                          which has the job's own nodes and keeps to its nodeSelector and pools. Without it, 0.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 64
                      nodes:
                        description: How many nodes.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 100000
                        default: 1
                      tasksPerNode: *tasksPerNode
                      resources: *nodeResources
                      exclusive:
                        description: As the job's own, for these nodes.
                        type: boolean
                      nodeSelectors: *nodeSelectors
                      pools: *pools
                array:
                  description: Runs the job once for each index. Each task is placed, preempted and requeued alone.
                  type: object
                  required: [indices]
                  properties:
                    indices:
                      description: >-
                        Up to 100,000 indices: a number, a range (0-99), a range with a step (0-99:5), or a
                        list of those (1,3,7). A task finds its own in GIVEWAY_ARRAY_INDEX.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 999999999
                      maxLength: 65536
                      pattern: &indices '^[0-9]{1,9}(-[0-9]{1,9}(:[1-9][0-9]{0,8})?)?(,[0-9]{1,9}(-[0-9]{1,9}(:[1-9][0-9]{0,8})?)?)*$'
                    cancelled:
                      description: >-
                        Indices, written like `indices`, of tasks to stop for good. They count as failed.
                      type: string
                      maxLength: 65536
                      pattern: *indices
                    held:
                      description: Indices of tasks that do not start.
                      type: string
                      maxLength: 65536
                      pattern: *indices
                    suspended:
                      description: Indices of tasks that are frozen, or do not start.
                      type: string
                      maxLength: 65536
                      pattern: *indices
                    timeLimits:
                      description: By index, a limit that replaces timeLimit once that task has started.
                      type: object
                      maxProperties: 1000
                      x-kubernetes-validations: &byIndex
                        - rule: self.all(index, size(index) <= 10)
                          message: each key is the index of a task
                      additionalProperties:
                        type: string
                        maxLength: 32
                        pattern: '^[1-9][0-9]{0,3}[dhms]([0-9]{1,4}[hms]){0,3}$'
                    restartRequests:
                      description: By index, a number. Each new one requeues that task, also if it has ended.
                      type: object
                      maxProperties: 1000
                      x-kubernetes-validations: *byIndex
                      additionalProperties: {type: integer, format: int64}
                    maxParallel:
                      description: The most tasks that run at once. It can be changed while the array runs.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100000
                dependsOn:
                  description: >-
                    Conditions on other jobs that must all hold before this one starts. If one can never hold,
                    this job fails with reason DependencyNeverSatisfied.
                  type: array
                  maxItems: 1024
                  items:
                    type: object
                    properties:
                      job:
                        description: The name of a job in the same namespace. Give this or `jobId`.
                        type: string
                        maxLength: 253
                        pattern: *objectName
                      jobId:
                        description: The status.jobId of a job in the same namespace, or the id of one array task.
                        type: integer
                        format: int64
                        minimum: 1
                      condition:
                        description: >-
                          What that job must have done. Finished means that it ended in any way, and Started
                          also that it was cancelled. With Corresponding, each task of this array waits for
                          the task with its index to succeed.
                        type: string
                        enum: [Succeeded, Failed, Finished, Started, Corresponding]
                        default: Succeeded
                      index:
                        description: Only the task with this index, of an array.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 2147483647
                      delay:
                        description: With the condition Started, how long after that start the condition holds.
                        type: string
                        maxLength: 32
                        pattern: '^([0-9]{1,4}d|[0-9]{1,5}h|[0-9]{1,7}m|[0-9]{1,8}s){1,4}$'
                    x-kubernetes-validations:
                      - rule: "has(self.job) != has(self.jobId)"
                        message: give exactly one of job and jobId
                      - rule: "!has(self.delay) || self.condition == 'Started'"
                        message: delay needs the condition Started
                anyDependency:
                  description: If true, one condition of dependsOn is enough, and the job fails only when none can hold.
                  type: boolean
                singleton:
                  description: >-
                    If true, the job waits until every earlier job of its namespace with the same displayName
                    has ended.
                  type: boolean
                opportunistic:
                  description: >-
                    If true, the job may start in a gap shorter than its time limit. Should it still be there
                    when the room is needed, it is requeued, or frozen in a Suspend tier.
                  type: boolean
                  default: false
                interactive:
                  description: >-
                    In place of command and script: the job only holds its nodes, and a client such as srun or
                    salloc starts steps on them and ends it. It needs `requeue: false`.
                  type: object
                  properties:
                    keyDigest:
                      description: >-
                        The SHA-256, in hex, of a secret that lets its holder into the job. srun and salloc make
                        one. The job's owner needs none.
                      type: string
                      pattern: '^[0-9a-f]{64}$'
                      maxLength: 64
                    abandonAfter:
                      description: The job fails as Abandoned once no client has been connected for this long.
                      type: string
                      maxLength: 32
                      pattern: *duration
                      default: 5m
                      x-kubernetes-validations: [*boundedDuration, *positiveDuration]
                switches:
                  description: >-
                    The job waits for nodes that are under few enough switches, by their label
                    giveway.dev/switch. Without it, the job gets as few as it can have with no delay.
                  type: object
                  required: [count]
                  properties:
                    count:
                      description: The most switches.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100000
                    wait:
                      description: How long after its submission, or after notBefore, any nodes will do.
                      type: string
                      maxLength: 32
                      pattern: *duration
                      default: 5m
                      x-kubernetes-validations: [*boundedDuration]
                checkpoint:
                  description: >-
                    If true, the job may be dumped to disk and restored, in place of losing its work. It must
                    have one node, no GPUs and no image.
                  type: boolean
                requeue:
                  description: >-
                    If false, the job never starts twice: where a preemption, a lost node, a time limit or a
                    budget would requeue it, it ends with that reason. If true, it is also started again after
                    a lost node, whatever its tier. Without it, as the tier says.
                  type: boolean
                backoffLimit:
                  description: >-
                    How often a task that fails is tried again, after a pause that doubles from 2 seconds to 5
                    minutes. Preemptions do not count, and a task that reaches its time limit is not tried again.
                    Without it, 0.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 10000
                restartRequest:
                  description: >-
                    Raise this number to have a running, frozen or ended job requeued as its next attempt. It
                    cannot fall, nor rise where `requeue` is false.
                  type: integer
                  format: int64
                  minimum: 0
                  default: 0
                  x-kubernetes-validations:
                    - rule: "self >= oldSelf"
                      message: restartRequest can only rise
                hold:
                  description: If true, the job does not start, and status.forecast says what releasing it would do.
                  type: boolean
                  default: false
                suspend:
                  description: >-
                    If true, the job is frozen: it gives up its CPUs and keeps its processes, memory and GPUs.
                    Set to false again, it thaws once its CPUs are free.
                  type: boolean
                  default: false
                cancel:
                  description: If true, the job is stopped. Only a restart request after its end can undo that.
                  type: boolean
                  default: false
                cancelledBy:
                  description: >-
                    Who last cancelled the job or some of its tasks. An admission policy lets users give no name
                    but their own.
                  type: string
                  maxLength: 1024
                  pattern: *withoutNul
                ttlAfterFinished:
                  description: >-
                    How long after its end the object is deleted; the history keeps its records. Without it, a
                    job that a command submitted goes after the operator's --keep-finished, and others stay.
                  type: string
                  maxLength: 32
                  pattern: *duration
                  x-kubernetes-validations: [*boundedDuration]
              x-kubernetes-validations:
                - rule: "has(self.interactive) ? !has(self.command) && !has(self.script) : has(self.command) != has(self.script)"
                  message: give exactly one of command and script, or neither with interactive
                - rule: >-
                    !has(self.interactive) || has(self.requeue) && !self.requeue && !has(self.array) &&
                    !(has(self.checkpoint) && self.checkpoint) && !has(self.output) && !has(self.error)
                  fieldPath: .interactive
                  message: an interactive job needs requeue false, and takes no array, checkpoint, output or error
                - rule: "!has(self.tasks) || !has(self.tasksPerNode)"
                  fieldPath: .tasksPerNode
                  message: give tasks or tasksPerNode, not both
                - rule: "!has(self.tasks) || !has(self.resources) || !has(self.resources.cpus)"
                  fieldPath: .resources.cpus
                  message: with tasks, give tasks.cpus in place of resources.cpus
                - rule: "!has(self.tasks) || !has(self.tasks.memory) || !has(self.resources) || !has(self.resources.memory)"
                  fieldPath: .tasks.memory
                  message: give tasks.memory or resources.memory, not both
                - rule: "!has(self.tasks) || !has(self.nodes) || self.tasks.count >= self.nodes"
                  fieldPath: .tasks.count
                  message: tasks.count must be at least nodes, so that every node has a task
                - rule: "!has(self.singleton) || !self.singleton || has(self.displayName)"
                  fieldPath: .singleton
                  message: singleton needs a displayName
                - rule: "!has(self.args) || has(self.script)"
                  fieldPath: .args
                  message: args are for a script; put a command's arguments in command
                - rule: "!has(self.maxNodes) || !has(self.nodes) || self.maxNodes >= self.nodes"
                  fieldPath: .maxNodes
                  message: maxNodes must be at least nodes
                - rule: "!has(self.maxNodes) || !has(self.nodeNames) || self.maxNodes >= size(self.nodeNames)"
                  fieldPath: .nodeNames
                  message: nodeNames lists more nodes than maxNodes allows
                - rule: "!has(self.tasks) || !has(self.nodeNames) || self.tasks.count >= size(self.nodeNames)"
                  fieldPath: .nodeNames
                  message: nodeNames lists more nodes than there are tasks
                - rule: >-
                    !has(self.checkpoint) || !self.checkpoint || (!has(self.nodeNames) || size(self.nodeNames) <= 1) &&
                    (has(self.maxNodes) ? self.maxNodes : has(self.nodes) ? self.nodes :
                    has(self.tasks) ? self.tasks.count : 1) == 1
                  fieldPath: .checkpoint
                  message: "only a job of one node can be dumped; give nodes: 1 (-N 1)"
                - rule: "!has(self.checkpoint) || !self.checkpoint || !has(self.resources) || self.resources.gpus == 0"
                  fieldPath: .checkpoint
                  message: a job with GPUs cannot be dumped
                - rule: "!has(self.checkpoint) || !self.checkpoint || !has(self.image) || self.image == ''"
                  fieldPath: .checkpoint
                  message: a job in an image cannot be dumped
                - rule: "!has(self.requeue) || self.requeue || self.restartRequest == oldSelf.restartRequest"
                  fieldPath: .restartRequest
                  message: a job with requeue false cannot be restarted
                - rule: "!has(self.requeue) || self.requeue || !has(self.array) || !has(self.array.restartRequests)"
                  fieldPath: .array.restartRequests
                  message: a job with requeue false cannot be restarted
                # CEL's duration() knows no days. Reading them as hours, and as next to nothing, gives
                # h + r and r for h such hours and a rest of r; the true length is 24 (h + r) - 23 r.
                - rule: >-
                    !has(self.timeMin) || !has(self.timeLimit) ||
                    24 * duration(self.timeMin.replace('d', 'h')).getSeconds() -
                    23 * duration(self.timeMin.replace('d', 'ns')).getSeconds() <=
                    24 * duration(self.timeLimit.replace('d', 'h')).getSeconds() -
                    23 * duration(self.timeLimit.replace('d', 'ns')).getSeconds()
                  fieldPath: .timeMin
                  message: timeMin must be no longer than timeLimit
                - rule: >-
                    !has(self.timeMin) || !has(self.changedTimeLimit) ||
                    24 * duration(self.timeMin.replace('d', 'h')).getSeconds() -
                    23 * duration(self.timeMin.replace('d', 'ns')).getSeconds() <=
                    24 * duration(self.changedTimeLimit.to.replace('d', 'h')).getSeconds() -
                    23 * duration(self.changedTimeLimit.to.replace('d', 'ns')).getSeconds()
                  fieldPath: .timeMin
                  message: timeMin must be no longer than timeLimit
                - rule: "!has(self.backoffLimit) || self.backoffLimit == 0 || !has(self.requeue) || self.requeue"
                  fieldPath: .backoffLimit
                  message: a job with requeue false never starts twice
                - rule: "!has(self.mounts) || size(self.mounts) == 0 || has(self.image) && self.image != ''"
                  fieldPath: .mounts
                  message: mounts need an image; without one a job sees all of its node's files
                - rule: >-
                    !has(self.imagePullSecrets) || size(self.imagePullSecrets) == 0 ||
                    has(self.image) && (self.image.startsWith('docker://') || self.image.startsWith('oras://'))
                  fieldPath: .imagePullSecrets
                  message: imagePullSecrets need an image in a registry, such as docker://NAME
                - rule: "!self.?sameSelector.orValue(false) || has(self.nodeSelectors) && size(self.nodeSelectors) > 0"
                  fieldPath: .sameSelector
                  message: sameSelector needs nodeSelectors
                - rule: >-
                    !has(self.components) || size(self.components) == 0 ||
                    !has(self.tasks) && !has(self.maxNodes) && !has(self.switches) && !self.?checkpoint.orValue(false)
                  fieldPath: .components
                  message: components go with none of tasks, maxNodes, switches and checkpoint
                - rule: >-
                    !self.?anyDependency.orValue(false) || !has(self.dependsOn) ||
                    self.dependsOn.all(each, each.condition != 'Corresponding')
                  fieldPath: .anyDependency
                  message: anyDependency does not go with the condition Corresponding
                - rule: >-
                    !self.?sameSelector.orValue(false) || !has(self.nodeSelectors) || !has(self.components) ||
                    size(self.nodeSelectors) * (1 + size(self.components)) <= 128
                  fieldPath: .sameSelector
                  message: with sameSelector, nodeSelectors times one more than the components must be at most 128
                - rule: "!has(self.input) || !has(self.interactive)"
                  fieldPath: .input
                  message: input is not for an interactive job
            status:
              description: What has become of the job. Only the operator writes it.
              type: object
              properties:
                jobId:
                  description: A number that is unique in the cluster. The job finds it in SLURM_JOB_ID.
                  type: integer
                  format: int64
                phase:
                  description: Where the job stands. Succeeded, Failed and Cancelled are final.
                  type: string
                  enum: &phases [Pending, Running, Suspended, Stopping, Succeeded, Failed, Cancelled]
                reason:
                  description: Why it is in that phase, in one word, such as Resources, Preempted or TimeLimit.
                  type: string
                message:
                  description: The reason as a sentence, which names the job, limit or node in the way.
                  type: string
                tier:
                  description: The job's tier, which is the default tier if the spec names none.
                  type: string
                nodes:
                  description: The nodes that the job was placed on.
                  type: array
                  items: {type: string}
                attempt:
                  description: 1 on the first start, and one more on each restart. A thaw is the same attempt.
                  type: integer
                  format: int32
                preemptions:
                  description: How often other jobs have had this one requeued or frozen.
                  type: integer
                  format: int32
                preemptedBy:
                  description: >-
                    The job that last preempted this one: namespace/name, or login/name for a Unix user's, or
                    "job ID" where users are hidden.
                  type: string
                user:
                  description: The Unix login whose namespace this is, if it is one's.
                  type: string
                account:
                  description: The Account that the job is charged to.
                  type: string
                firstTimeLimit:
                  description: The time limit with which the job first started.
                  type: string
                  pattern: *duration
                extendableTo:
                  description: >-
                    The longest timeLimit that its user may now give it, if its tier's maxExtension, its pool's
                    maxTimeLimit or a coming Reservation sets one.
                  type: string
                  pattern: *duration
                extensionBound:
                  description: What sets extendableTo, in words.
                  type: string
                failedLaunches:
                  description: How often a node could not start the job. These starts do not count in `attempt`.
                  type: integer
                  format: int32
                exitCode:
                  description: The job's exit code, or 128 plus the number of the signal that ended it.
                  type: integer
                  format: int32
                startTime:
                  description: When the job started.
                  type: string
                  format: date-time
                completionTime:
                  description: When the job ended.
                  type: string
                  format: date-time
                timeLimit:
                  description: The time limit that was granted, which timeMin can make shorter than the spec's.
                  type: string
                  pattern: *duration
                cpuSeconds:
                  description: The CPU time that the job's processes used.
                  type: number
                peakMemory:
                  description: The most memory that the job's processes were seen to use.
                  x-kubernetes-int-or-string: true
                resources:
                  description: >-
                    What the latest attempt was given, summed over its nodes. For an exclusive job that has
                    yet to start, the least that it would get.
                  type: object
                  properties: &amounts
                    cpus:
                      description: The number of CPUs.
                      type: integer
                      format: int64
                    memory:
                      description: The amount of memory.
                      x-kubernetes-int-or-string: true
                    gpus:
                      description: The number of GPUs.
                      type: integer
                      format: int64
                    extra:
                      description: The site's own counted things, and GPUs by type on a node that has several.
                      type: object
                      additionalProperties: {type: integer, format: int64}
                runSeconds:
                  description: The running time of the attempts that have ended, summed over an array's tasks.
                  type: number
                lostCpuSeconds:
                  description: The allocated CPU time that preemptions have thrown away.
                  type: number
                observedRestartRequest:
                  description: The latest spec.restartRequest that has been acted on.
                  type: integer
                  format: int64
                logToken:
                  description: A random value. Whoever shows it to the operator may read the job's output.
                  type: string
                imageDigest:
                  description: What the tag in spec.image stood for at the first start. Every node and attempt runs it.
                  type: string
                forecast:
                  description: What the scheduler expects for a job near the front of the queue, or a held one.
                  type: object
                  properties:
                    startTime:
                      description: When the job is expected to start, if running jobs use their whole time limits.
                      type: string
                      format: date-time
                    victims:
                      description: The jobs that it would preempt, as namespace/name.
                      type: array
                      items: {type: string}
                    victimsMemory:
                      description: What the victims would do with their memory, as of the last write.
                      type: object
                      properties:
                        kept:
                          description: What they would keep while they are frozen.
                          x-kubernetes-int-or-string: true
                        swapped:
                          description: What would go to swap.
                          x-kubernetes-int-or-string: true
                        dumped:
                          description: What would be dumped to disk.
                          x-kubernetes-int-or-string: true
                    priorityAfter:
                      description: The account's fair-share factor once the job has run, from 0 to 1.
                      type: number
                    withinBudget:
                      description: Whether what is left of the account's budget covers the job.
                      type: boolean
                    nodes:
                      description: Where a held job would start, such as node-[01-02].
                      type: string
                array:
                  description: How far an array has got.
                  type: object
                  properties:
                    pending:
                      description: How many tasks are waiting.
                      type: integer
                      format: int32
                    running:
                      description: How many tasks are under way.
                      type: integer
                      format: int32
                    succeeded:
                      description: How many tasks have succeeded.
                      type: integer
                      format: int32
                    failed:
                      description: How many tasks have failed.
                      type: integer
                      format: int32
                    failedIndices:
                      description: The indices of the failed tasks, cut short if there are many.
                      type: string
                    doneBitmap:
                      description: The operator's bookkeeping. One bit for each task that has ended, in base64.
                      type: string
                    observedRestartRequests:
                      description: The spec.array.restartRequests that have been acted on.
                      type: object
                      additionalProperties: {type: integer, format: int64}
                    failedBitmap:
                      description: The operator's bookkeeping. One bit for each task that has failed, in base64.
                      type: string
                observedGeneration:
                  description: The metadata.generation that this status is for.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Admitted while nothing but room keeps it from running, Running and Suspended. Once it has
                    ended, also Complete, or else Failed and Stalled.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        description: What the condition is about.
                        type: string
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, as a sentence.
                        type: string
                      lastTransitionTime:
                        description: When its status last changed.
                        type: string
                        format: date-time
                      observedGeneration:
                        description: The metadata.generation that it is for.
                        type: integer
                        format: int64
                columns:
                  description: What `kubectl get` prints for its nodes.
                  type: object
                  additionalProperties: {type: string}
                owner:
                  description: >-
                    The operator's bookkeeping. Whose processes these are, fixed at the first start so that it
                    outlives the Account.
                  type: object
                  properties:
                    account:
                      description: The name of the Account that is charged.
                      type: string
                    accountUid:
                      description: That Account's metadata.uid.
                      type: string
                    uid:
                      description: The user id of the processes.
                      type: integer
                      format: int64
                    gid:
                      description: Their group id.
                      type: integer
                      format: int64
                    groups:
                      description: Their supplementary group ids.
                      type: array
                      items: {type: integer, format: int64}
                    home:
                      description: The user's home folder, if the Account names one.
                      type: string
                    login:
                      description: A Unix user's login. Each node then takes the groups and the home from its own database.
                      type: string
                    memberGroup:
                      description: The Unix group that makes that user a member, which each node checks.
                      type: string
                tasks:
                  description: >-
                    The operator's bookkeeping. A record of each task under way; a job that is no array has one
                    task. Agents hear only of what stands here, and a new operator goes on from it.
                  type: array
                  items:
                    type: object
                    properties:
                      ordinal:
                        description: The task's position in the array, from 0.
                        type: integer
                        format: int32
                      attempt:
                        description: The task's attempt, from 1.
                        type: integer
                        format: int32
                      failedLaunches:
                        description: How many of its earlier attempts a node could not start. They do not count.
                        type: integer
                        format: int32
                      retries:
                        description: How many of the retries in backoffLimit it has been given.
                        type: integer
                        format: int32
                      retryAt:
                        description: When the pause after its last failure is over.
                        type: string
                        format: date-time
                      phase:
                        description: Pending between attempts, otherwise Running, Suspended or Stopping.
                        type: string
                        enum: *phases
                      next:
                        description: What a Stopping task becomes once its processes are gone.
                        type: string
                        enum: *phases
                      reason:
                        description: Why the task is in its phase, in one word.
                        type: string
                      message:
                        description: The reason as a sentence.
                        type: string
                      exitCode:
                        description: The exit code of the part that ended the task.
                        type: integer
                        format: int32
                      parts:
                        description: The task's share of each of its nodes.
                        type: array
                        items: &part
                          type: object
                          properties:
                            node:
                              description: The name of the ComputeNode.
                              type: string
                            resources:
                              description: How much of the node.
                              type: object
                              properties: *amounts
                            tasks:
                              description: How many tasks a bare `srun` starts on the node.
                              type: integer
                              format: int32
                            hetGroup:
                              description: That of the component which the node belongs to.
                              type: integer
                              format: int32
                            keep:
                              description: >-
                                The memory that it is told to keep while frozen. Less than it uses is an order
                                to swap out.
                              x-kubernetes-int-or-string: true
                            kept:
                              description: >-
                                The memory that it keeps while frozen, if that is less than it asked for.
                              x-kubernetes-int-or-string: true
                            swapped:
                              description: What it has in swap, or is to have there, while frozen.
                              x-kubernetes-int-or-string: true
                      grantedMillis:
                        description: This attempt's time limit, in milliseconds.
                        type: integer
                        format: int64
                      shortened:
                        description: Whether timeMin cut the limit to fit a gap.
                        type: boolean
                      ranForMillis:
                        description: This attempt's running time before `since`, in milliseconds.
                        type: integer
                        format: int64
                      since:
                        description: When the task entered its phase.
                        type: string
                        format: date-time
                      outOfTurn:
                        description: Whether the task started opportunistically and can still be displaced for it.
                        type: boolean
                      overstays:
                        description: Whether the task started in a gap shorter than its time limit.
                        type: boolean
                      requeueable:
                        description: It freezes when its node is cut off, so it may then be started elsewhere.
                        type: boolean
                      warned:
                        description: Whether spec.signal goes with the order to stop.
                        type: boolean
                      serial:
                        description: >-
                          The number of its latest order to be frozen. A measurement belongs to one order.
                        type: integer
                        format: int32
                      restores:
                        description: How often this attempt has come back from a dump.
                        type: integer
                        format: int32
                      dump:
                        description: The dump that it goes on from.
                        type: object
                        properties: &dump
                          name:
                            description: Its folder in the store.
                            type: string
                          store:
                            description: The id of the store, as in the status of a ComputeNode.
                            type: string
                          processor:
                            description: The kind of CPU that it was made on.
                            type: string
                          node:
                            description: The ComputeNode that made it.
                            type: string
                          size:
                            description: Its size.
                            x-kubernetes-int-or-string: true
                          memory:
                            description: The memory that its run was given.
                            x-kubernetes-int-or-string: true
                          ranForMillis:
                            description: The running time that is saved in it, in milliseconds.
                            type: integer
                            format: int64
                          failedOn:
                            description: The node of each restore that failed, though the dump is whole.
                            type: array
                            items: {type: string}
                      dumping:
                        description: The dump that is being written. Its size is an estimate.
                        type: object
                        properties: *dump
                      dumpFailure:
                        description: Why its last dump was not made.
                        type: string
                      parkedSince:
                        description: Since when its time limit, its budget or its user keeps it frozen.
                        type: string
                        format: date-time
                claims:
                  description: The operator's bookkeeping. Room that is being freed for this job and is kept for it.
                  type: array
                  items:
                    type: object
                    properties:
                      ordinal:
                        description: The position in the array of the task that the room is for.
                        type: integer
                        format: int32
                      parts:
                        description: The room on each node.
                        type: array
                        items: *part
                firstCreationTimestamp:
                  description: When it was first made, if `giveway restore` made it anew.
                  type: string
                  format: date-time
                firstUid:
                  description: The UID that it had before `giveway restore` made it anew.
                  type: string
                earlierAttempts:
                  description: The operator's bookkeeping. The attempt from which a job that was brought back goes on.
                  type: integer
                  format: int32
                revivalTime:
                  description: When the job, or a task of it, was last requeued after its end.
                  type: string
                  format: date-time
                revivals:
                  description: How often the job, or a task of it, was requeued after its end.
                  type: integer
                  format: int32
                metDependencies:
                  description: >-
                    The operator's bookkeeping. The positions in spec.dependsOn of the conditions that were met,
                    since those jobs may be deleted before this one starts.
                  type: array
                  items: {type: integer, format: int32}
                lostDependencies:
                  description: The operator's bookkeeping. Likewise, with anyDependency, of those that cannot be met.
                  type: array
                  items: {type: integer, format: int32}
                dependsOnDigest:
                  description: The operator's bookkeeping. It tells which spec.dependsOn those positions are in.
                  type: string
                delayedUntil:
                  description: When the delays of the conditions that were met are over.
                  type: string
                  format: date-time
                reserved:
                  description: The operator's bookkeeping. Whether the job has been promised a start.
                  type: boolean
