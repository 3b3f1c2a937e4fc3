# A claim's status says which worker the engine will trust.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-claim-status
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [pinfold.dev], apiVersions: ["*"], resources: [sandboxclaims/status], operations: [UPDATE]}
  validations:
  - expression: request.userInfo.username == {{ include "pinfold.user" (list $ "operator") }}
    reason: Forbidden
    message: only Pinfold's operator may write a claim's status
---
{{ include "pinfold.bindPolicy" "pinfold-claim-status" }}
