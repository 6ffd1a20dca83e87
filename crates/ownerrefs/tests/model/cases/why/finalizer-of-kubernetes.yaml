# The cloud controller has not removed a load balancer.
run: [why]
objects:
  Service front: {deleted: 1h, finalizers: [service.kubernetes.io/load-balancer-cleanup]}
