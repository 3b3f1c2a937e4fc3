# Support can look for parcels, but only the cashier can refund.
apiVersion: pinfold.dev/v1alpha1
kind: Agent
metadata: {name: support}
spec:
  model: {provider: scripted, name: scripted}
  instructions: Help customers with their parcels.
  tools:
  - {server: parcels, allow: [find_parcel]}
  subagents:
  - {agent: cashier, description: It pays refunds.}
  limits: {maxToolCalls: 20, maxCost: "0.50"}
---
apiVersion: pinfold.dev/v1alpha1
kind: Agent
metadata: {name: cashier}
spec:
  model: {provider: scripted, name: scripted}
  instructions: Pay refunds for late parcels.
  tools:
  - {server: parcels, allow: [refund]}
