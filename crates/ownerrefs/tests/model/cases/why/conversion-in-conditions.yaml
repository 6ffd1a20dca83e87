run: [why ns/shop]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceDeletionContentFailure, status: "True", message: "conversion webhook for example.com/v1beta1, Kind=Widget failed: timeout"}]}
  Widget a:
