# A claim deletes its composite, which owns a managed resource.
run:
  - impact store/photos -n shop
objects:
  Store photos:
    finalizers: [finalizer.apiextensions.crossplane.io]
    spec: {resourceRef: {apiVersion: example.com/v1, kind: XStore, name: photos-1}}
  XStore photos-1:
    finalizers: [composite.apiextensions.crossplane.io]
    spec: {claimRef: {apiVersion: example.com/v1, kind: Store, namespace: shop, name: photos}}
  Bucket photos: {owners: [XStore photos-1], finalizers: [finalizer.managedresource.crossplane.io]}
