# The scripted model, a stand-in for a provider. `make demo` puts scripted_model.py in the ConfigMap scripted-model,
# and sets the image to the control plane's, which has Python and aiohttp.
apiVersion: v1
kind: Secret
metadata: {name: scripted-model, namespace: pinfold-system}
stringData: {apiKey: scripted-model-key}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scripted-model, namespace: pinfold-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: scripted-model}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scripted-model}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: model
        image: CONTROL_PLANE_IMAGE
        command: [python, /script/scripted_model.py]
        env:
        - {name: HOST, value: 0.0.0.0}
        - name: API_KEY
          valueFrom:
            secretKeyRef: {name: scripted-model, key: apiKey}
        ports: [{containerPort: 8000}]
        readinessProbe:
          tcpSocket: {port: 8000}
          periodSeconds: 1
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts: [{name: script, mountPath: /script}]
      volumes:
      - name: script
        configMap: {name: scripted-model}
---
apiVersion: v1
kind: Service
metadata: {name: scripted-model, namespace: pinfold-system}
spec:
  selector: {app.kubernetes.io/name: scripted-model}
  ports: [{name: http, port: 8000}]
---
apiVersion: pinfold.dev/v1alpha1
kind: ModelProvider
metadata: {name: scripted}
spec:
  namespaceSelector: {}
  format: OpenAI
  baseURL: http://scripted-model.pinfold-system.svc:8000/v1
  apiKeySecretRef: {name: scripted-model, key: apiKey}
  models:
  - {name: scripted, inputPricePerMillion: "1", outputPricePerMillion: "2"}
---
apiVersion: pinfold.dev/v1alpha1
kind: ModelProvider
metadata: {name: scripted-anthropic}
spec:
  namespaceSelector: {}
  format: Anthropic
  baseURL: http://scripted-model.pinfold-system.svc:8000
  apiKeySecretRef: {name: scripted-model, key: apiKey}
  models:
  - {name: scripted, inputPricePerMillion: "1", outputPricePerMillion: "2"}
