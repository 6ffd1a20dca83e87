# A warning is accepted only if the glob matches all of its objects, or its finalizer.
run:
  - impact widgets --all --accept FinalizerOutlivesController=example.com/*
  - impact widgets --all --accept FinalizerOutlivesController=a-1
  - impact widgets --all --accept FinalizerOutlivesController --protect secrets
objects:
  Widget a: {copies: 2, finalizers: [example.com/widget]}
