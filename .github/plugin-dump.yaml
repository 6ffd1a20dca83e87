apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: { name: owner, namespace: shop, uid: "1" }
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: child
      namespace: shop
      uid: "2"
      ownerReferences: [{ apiVersion: v1, kind: ConfigMap, name: owner, uid: "1" }]
