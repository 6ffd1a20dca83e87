run:
  - impact pod/db-0 secret/password pod/report-1
  - impact sts/db
objects:
  StatefulSet db: {spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}
  Pod db-0: {owners: [StatefulSet db controls]}
  PersistentVolumeClaim data-db-0:
  PersistentVolumeClaim data-db-other:
  Job report:
  Pod report-1: {owners: [Job report controls]}
  Widget a:
  Secret password: {owners: [Widget a controls]}
