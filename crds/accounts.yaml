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
                    The account's users. A namespace is one user's, in one account; a job in any other
                    namespace waits with reason NoAccount.
                  type: array
                  maxItems: 4096
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [namespace]
                  items:
                    type: object
                    required: [namespace, uid, gid]
                    properties:
                      namespace:
                        description: The namespace that the user submits jobs in.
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
                tiers:
                  description: The tiers that the account may use. Without it, all of them; if empty, none.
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
                  description: The most that the account may use in all. Raising it lets paused jobs go on.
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
                budgetWarning:
                  description: The operator's bookkeeping. The highest of 80, 95 and 100 per cent that was announced.
                  type: integer
                  format: int32
                message:
                  description: What an administrator should know about the account.
                  type: string
