# What the console does in a namespace that it manages. This grants nothing until it is bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fission-console
rules:
  - apiGroups: [fission.io]
    resources: [environments, packages, functions, httptriggers]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [fission.io]
    resources: [timetriggers, messagequeuetriggers, kuberneteswatchtriggers]
    verbs: [get, list, watch, create, delete]
  # An update must not lose a function's versions, or move a route that a canary acts on.
  - apiGroups: [fission.io]
    resources: [functionversions, functionaliases, canaryconfigs]
    verbs: [list]
  # Builds a package again.
  - apiGroups: [fission.io]
    resources: [packages/status]
    verbs: [update]
  # Deploys of one function take turns.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
  # Proves that new code loads, and takes the old code's pods out of service.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, patch]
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
# Finds Fission's services, logs in to the router, signs requests, and reads how Fission is set up.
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
    resourceNames: [executor, router, storagesvc]
    verbs: [get]
  # Finds the router's pods, whose counters give the charts when there is no Prometheus.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # Confirms that a route which asks for one has its Ingress or HTTPRoute.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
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
