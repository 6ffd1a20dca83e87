# Work only in these namespaces, with a Role in each; empty means all, with a ClusterRole.
namespaces: []
# Work only on what this label selector picks. The scopes of two releases must not overlap.
selector: ""
