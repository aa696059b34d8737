# What the console does in a namespace that it manages. This grants nothing until it is bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fission-console
rules:
  - apiGroups: [fission.io]
    resources: [environments, packages, functions]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [fission.io]
    resources: [httptriggers, timetriggers, messagequeuetriggers, kuberneteswatchtriggers]
    verbs: [get, list, watch, create, delete]
  # Builds a package again.
  - apiGroups: [fission.io]
    resources: [packages/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# One of these for each namespace: the operator's, and each tenant's.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fission-console
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fission-console
subjects:
  - kind: ServiceAccount
    name: fission-console
    namespace: fission
---
# Finds Fission's services, logs in to the router, and signs requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fission-console-connect
  namespace: fission
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [router, fission-internal-auth]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [feature-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [router, router-internal, storagesvc]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [executor]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fission-console-connect
  namespace: fission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fission-console-connect
subjects:
  - kind: ServiceAccount
    name: fission-console
    namespace: fission
