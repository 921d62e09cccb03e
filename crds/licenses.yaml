apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: licenses.giveway.dev
spec:
  group: giveway.dev
  scope: Cluster
  names:
    kind: License
    plural: licenses
    singular: license
    categories: [giveway]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Count, type: integer, jsonPath: .spec.count}
        - {name: Used, type: integer, jsonPath: .status.used}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Something that is counted for the whole cluster, such as the seats of a program. Jobs ask for it by
            name in spec.licenses, and wait until enough are free.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: How many there are.
              type: object
              required: [count]
              properties:
                count:
                  description: The most that jobs may hold at once.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 1000000000
            status:
              description: How many are taken. Only the operator writes it.
              type: object
              properties:
                used:
                  description: The number that jobs hold now.
                  type: integer
                  format: int32
