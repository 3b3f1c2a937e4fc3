# Whoever could write these fields could pose as a conversation's worker, or replace it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinfold-conversation-claims
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [pinfold.dev], apiVersions: ["*"], resources: [sandboxclaims], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: not-the-engine
    expression: request.userInfo.username != {{ include "pinfold.user" (list $ "engine") }}
  variables:
  # Foreground and orphaning deletes finish only once the garbage collector has edited the metadata.
  - name: collecting
    expression: >-
      oldObject != null && object.spec == oldObject.spec && request.userInfo.username in
      ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager']
  validations:
  - expression: >-
      variables.collecting ||
      [object, oldObject].all(claim, claim == null || !(has(claim.spec.conversation) || has(claim.spec.minGeneration)))
    reason: Forbidden
    message: only Pinfold's engine may set spec.conversation or spec.minGeneration, or change a claim that has them
---
{{ include "pinfold.bindPolicy" "pinfold-conversation-claims" }}
