# A run gets its subject's history and files. The schema keeps the subject from changing afterwards.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-run-subject
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [pinfold.dev], apiVersions: ["*"], resources: [agentruns], operations: [CREATE]}
  validations:
  - expression: >-
      !has(object.spec.subject) || object.spec.subject == request.userInfo.username ||
      authorizer.group('pinfold.dev').resource('agentruns').namespace(request.namespace).check('actas').allowed()
    reason: Forbidden
    message: spec.subject may name only yourself, unless you hold the actas verb on agentruns in this namespace
---
{{ include "pinfold.bindPolicy" "pinfold-run-subject" }}
