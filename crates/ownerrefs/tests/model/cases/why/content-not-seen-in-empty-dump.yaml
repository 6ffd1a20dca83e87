# The dump has no namespaced object at all, and still lacks a type.
run: [why ns/shop]
unread: [Widget]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceContentRemaining, status: "True", message: widgets.example.com has 1 resource instances}]}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
