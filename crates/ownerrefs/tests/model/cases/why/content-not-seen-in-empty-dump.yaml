# The dump has no namespaced object at all, and still lacks a type.
# Known fault: the dump counts as whole, and the namespace controller is blamed.
run: [why ns/shop]
unread: [Widget]
objects:
  Namespace shop:
    deleted: 1h
    status: {conditions: [{type: NamespaceContentRemaining, status: "True", message: widgets.example.com has 1 resource instances}]}
  Widget a: {deleted: 1h, finalizers: [example.com/widget]}
