apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: accounts.giveway.dev
spec:
  group: giveway.dev
  scope: Cluster
  names:
    kind: Account
    plural: accounts
    singular: account
    categories: [giveway]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Shares, type: integer, jsonPath: .spec.shares}
        - {name: Floor, type: integer, jsonPath: .spec.floor.cpus}
        - {name: Limit, type: integer, jsonPath: .spec.limit.cpus}
        - {name: Budget, type: string, jsonPath: .spec.budget.cpuTime}
        - {name: Used-CPU-Seconds, type: number, jsonPath: .status.usedCpuSeconds}
        - {name: Fair-Share, type: number, jsonPath: .status.fairShare}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: A group of users who share a part of the cluster, and the Unix users that their jobs run as.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Who belongs to the account, and how much they may use.
              type: object
              properties:
                members:
                  description: >-
                    The account's users. Each entry is a Unix login, a Unix group, or a namespace with the ids that
                    its jobs run as. A user may be in several accounts, of which the oldest is the default.
                  type: array
                  maxItems: 4096
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: "(has(self.user) ? 1 : 0) + (has(self.group) ? 1 : 0) + (has(self.__namespace__) ? 1 : 0) == 1"
                        message: give each member one of user, group and namespace
                      - rule: "!has(self.__namespace__) || (has(self.uid) && has(self.gid))"
                        message: a namespace needs the uid and the gid that its jobs run as
                      - rule: >-
                          has(self.__namespace__) ||
                          !(has(self.uid) || has(self.gid) || has(self.groups) || has(self.home))
                        message: uid, gid, groups and home go with a namespace; a Unix user's come from the nodes
                    properties:
                      user:
                        description: A Unix login, as the login nodes know it.
                        type: string
                        maxLength: 256
                        pattern: &unixName '^[^\x00-\x20:]([^\x00-\x1f:]*[^\x00-\x20:])?$'
                      group:
                        description: A Unix group. Everyone in it is a member, also if it is their primary group.
                        type: string
                        maxLength: 256
                        pattern: *unixName
                      namespace:
                        description: The namespace that a user with a kubeconfig submits jobs in.
                        type: string
                        maxLength: 63
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                      # The highest 32-bit id tells the kernel to keep the current one, which is root's.
                      uid:
                        description: The user id that the jobs run as. It is never 0, which is root.
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 4294967294
                      gid:
                        description: The group id that the jobs run as. It is never 0.
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 4294967294
                      groups:
                        description: The jobs' supplementary group ids. None of them is 0.
                        type: array
                        maxItems: 1024
                        items:
                          type: integer
                          format: int64
                          minimum: 1
                          maximum: 4294967294
                      home:
                        description: >-
                          The absolute path of the user's home folder, where jobs start by default. Without it,
                          the one in the node's user database.
                        type: string
                        maxLength: 4096
                        pattern: '^/[^\x00]*$'
                coordinators:
                  description: >-
                    Users who may cancel, hold, suspend, requeue and extend the account's jobs, but not read their
                    scripts or output. Each is a Unix login, or a member's namespace.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 256
                    pattern: *unixName
                tiers:
                  description: >-
                    The tiers that the account may use. Without it, all that are not restricted; if empty, none.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 253
                    pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                shares:
                  description: The account's weight in fair share, against the shares of the other accounts.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 1000000000
                  default: 1
                floor:
                  description: >-
                    A job that keeps the account within this goes to the front of its tier, whatever the
                    account has used before.
                  type: object
                  required: [cpus]
                  properties:
                    cpus:
                      description: The number of CPUs.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 1000000000
                limit:
                  description: The most that the account's jobs may use at once.
                  type: object
                  required: [cpus]
                  properties:
                    cpus:
                      description: The number of CPUs.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 1000000000
                budget:
                  description: The most that the account may use, in all or in each period. Raising it lets paused jobs go on.
                  type: object
                  required: [cpuTime]
                  properties:
                    cpuTime:
                      description: >-
                        The budget, such as 10000h. A job is charged its CPUs times its running time times its
                        tier's usageFactor.
                      type: string
                      maxLength: 32
                      pattern: '^([0-9]+[dhms])+$'
                      x-kubernetes-validations:
                        # Few enough digits that a budget still fits 64 bits as milliseconds.
                        - rule: "self.matches('^([0-9]{1,8}d|[0-9]{1,9}[hms]){1,4}$')"
                          message: cpuTime must be a duration such as 90m or 10000h, and at most 999999999h
                    onExhaustion:
                      description: >-
                        What happens to running jobs when the budget is spent. Suspend freezes them, Requeue
                        stops them and so frees their memory too, and Finish lets them end.
                      type: string
                      enum: [Suspend, Requeue, Finish]
                      default: Suspend
                    period:
                      description: >-
                        The budget is renewed when each calendar month, quarter or year begins, in UTC. The
                        first period counts from when this is set. Without it, the budget is never renewed.
                      type: string
                      enum: [Month, Quarter, Year]
                corrections:
                  description: >-
                    Changes to what the account has used. Each is made once, and stays in the status and in
                    reports when it is taken out here.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, reason]
                    x-kubernetes-validations:
                      - rule: has(self.charge) != has(self.refund)
                        message: give exactly one of charge and refund
                      - rule: self == oldSelf
                        message: a correction cannot be changed; add another
                    properties:
                      name:
                        description: One that this account has never had.
                        type: string
                        maxLength: 63
                        pattern: '^[A-Za-z0-9][-A-Za-z0-9_.]*$'
                      charge:
                        description: CPU time to add, such as 500h.
                        type: string
                        maxLength: 32
                        pattern: &cpuTime '^([0-9]{1,8}[dhms]){1,4}$'
                      refund:
                        description: CPU time to take off, as far as it has been used.
                        type: string
                        maxLength: 32
                        pattern: *cpuTime
                      reason:
                        description: Why, for the record. Every user can read it.
                        type: string
                        minLength: 1
                        maxLength: 256
                        pattern: '^[^\x00]*$'
            status:
              description: What the account has used. Only the operator writes it.
              type: object
              properties:
                usedCpuSeconds:
                  description: All that the account has been charged. It counts against the budget and never decays.
                  type: number
                fairShare:
                  description: The account's fair-share factor, from 1 with no recent usage down towards 0.
                  type: number
                decayedCpuSeconds:
                  description: The operator's bookkeeping. The usage that counts for fair share, as of usageTime.
                  type: number
                usageTime:
                  description: The operator's bookkeeping. When decayedCpuSeconds was worked out.
                  type: string
                  format: date-time
                watermarks:
                  description: The operator's bookkeeping. By node UID, how much of that agent's total is counted.
                  type: object
                  additionalProperties: {type: number}
                firstCreationTimestamp:
                  description: When it was first made, if `giveway restore` made it anew.
                  type: string
                  format: date-time
                firstUid:
                  description: The UID that it had before `giveway restore` made it anew.
                  type: string
                periodStart:
                  description: When the budget's present period began.
                  type: string
                  format: date-time
                cpuSecondsBeforePeriod:
                  description: How much of usedCpuSeconds no longer counts against the budget.
                  type: number
                corrections:
                  description: The corrections that have been made.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {description: As in the spec., type: string}
                      time: {description: When it was made., type: string, format: date-time}
                      cpuSeconds: {description: What it added to usedCpuSeconds., type: number}
                      reason: {description: As in the spec., type: string}
                budgetWarning:
                  description: The operator's bookkeeping. The highest of 80, 95 and 100 per cent that was announced.
                  type: integer
                  format: int32
                message:
                  description: What an administrator should know about the account.
                  type: string
