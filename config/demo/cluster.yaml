apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  clusterIPs: [10.96.0.7, "fd00:10:96::7"]
  ports:
    - {name: http, port: 80}
---
apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: shop}
spec:
  clusterIP: None
  ports:
    - {name: sql, port: 5432}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: postgres-x7k2p
  namespace: shop
  labels: {kubernetes.io/service-name: postgres}
addressType: IPv4
ports:
  - {name: sql, port: 5432}
endpoints:
  - {hostname: postgres-0, addresses: [10.244.1.10]}
  - {hostname: postgres-1, addresses: [10.244.2.10]}
  - {hostname: postgres-2, addresses: [10.244.3.10], conditions: {ready: false}}
---
apiVersion: v1
kind: Service
metadata: {name: payments, namespace: shop}
spec:
  type: ExternalName
  externalName: pay.corp.example
