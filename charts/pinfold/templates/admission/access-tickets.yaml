# The engine takes a ticket as proof of who made it, so nobody is exempt. Leaving a field out is refused too:
# an authenticator may use `extra` to narrow what its user can do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-access-tickets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [pinfold.dev], apiVersions: ["*"], resources: [accesstickets], operations: [CREATE]}
  validations:
  - expression: object.spec.user == request.userInfo.username
    reason: Forbidden
    message: spec.user must be the creator's own
  - expression: object.spec.?uid.orValue('') == request.userInfo.?uid.orValue('')
    reason: Forbidden
    message: spec.uid must be the creator's own
  - expression: object.spec.?groups.orValue([]) == request.userInfo.?groups.orValue([])
    reason: Forbidden
    message: spec.groups must be the creator's own
  - expression: object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})
    reason: Forbidden
    message: spec.extra must be the creator's own
---
{{ include "pinfold.bindPolicy" "pinfold-access-tickets" }}
