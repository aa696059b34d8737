# The console for the namespace `default`, beside a Fission that is installed in `fission`.
# It needs the Secret fission-console with the key `token`, and an image: see the README.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fission-console
  namespace: fission
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fission-console
  namespace: fission
spec:
  selector:
    matchLabels:
      app: fission-console
  template:
    metadata:
      labels:
        app: fission-console
    spec:
      serviceAccountName: fission-console
      enableServiceLinks: false
      # A stopping console undoes its changes, which may have to wait for pods.
      terminationGracePeriodSeconds: 660
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: console
          image: fission-console:0.1.0
          args: [--cluster, --namespace=default, --listen=0.0.0.0:8090]
          env:
            - name: FISSION_NAMESPACE
              value: fission
            - name: FISSION_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: fission-console
                  key: token
          ports:
            - name: http
              containerPort: 8090
          readinessProbe:
            httpGet:
              path: /health
              port: http
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: archives
              mountPath: /tmp
      volumes:
        - name: archives
          emptyDir:
            sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: fission-console
  namespace: fission
spec:
  selector:
    app: fission-console
  ports:
    - name: http
      port: 80
      targetPort: http
