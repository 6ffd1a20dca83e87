run: [impact controllerrevision/db-1 controllerrevision/cache-1]
objects:
  StatefulSet db:
  ControllerRevision db-1: {owners: [StatefulSet db controls]}
  StatefulSet cache:
  ControllerRevision cache-1: {owners: [StatefulSet cache controls]}
  ControllerRevision cache-2: {owners: [StatefulSet cache controls]}
