run: [why ns/shop]
objects:
  ValidatingAdmissionPolicy keep:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: "ValidatingAdmissionPolicy 'keep' with binding 'keep' denied request"}]}
  ConfigMap settings:
