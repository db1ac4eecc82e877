# All that muster needs in the namespace of a runner block. See docs/runners.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-runner
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
