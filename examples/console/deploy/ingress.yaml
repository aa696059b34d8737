# Optional. Tokens travel in a header, so serve the console over TLS only.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: fission-console
  namespace: fission
spec:
  tls:
    - hosts: [fission.example.com]
      secretName: fission-console-tls
  rules:
    - host: fission.example.com
      http:
        paths:
          - path: /console
            pathType: Prefix
            backend:
              service:
                name: fission-console
                port:
                  name: http
