# `fix` leaves an object with kinship.dev/ignore alone, so it is not offered.
run: [why cm/left]
objects:
  ConfigMap left: {owners: [Widget gone], annotations: {kinship.dev/ignore: "true"}}
