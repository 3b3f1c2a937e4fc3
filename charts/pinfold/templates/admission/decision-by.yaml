# The audit log believes spec.by. The schema keeps it from changing afterwards. Only the engine may name another:
# the chat API makes Decisions for callers whom it has authenticated and authorised.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-decision-by
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [pinfold.dev], apiVersions: ["*"], resources: [decisions], operations: [CREATE]}
  validations:
  - expression: >-
      object.spec.by == request.userInfo.username ||
      request.userInfo.username == {{ include "pinfold.user" (list $ "engine") }}
    reason: Forbidden
    messageExpression: "'spec.by must be your own name, ' + request.userInfo.username"
---
{{ include "pinfold.bindPolicy" "pinfold-decision-by" }}
