# A Service takes its Endpoints along, and a ServiceAccount its token Secrets.
run: [impact svc/web sa/web -o wide]
objects:
  Service web:
  Endpoints web:
  Endpoints other:
  ServiceAccount web:
  Secret token: {annotations: {kubernetes.io/service-account.name: web}}
  Secret other:
