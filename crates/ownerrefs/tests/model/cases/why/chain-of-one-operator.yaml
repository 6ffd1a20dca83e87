# An owner with the type and the finalizer of its dependent gets the remedy too.
run: [why widget/parent]
objects:
  Widget parent: {deleted: 1h, finalizers: [example.com/widget]}
  Widget child: {deleted: 1h, finalizers: [example.com/widget], owners: [Widget parent]}
