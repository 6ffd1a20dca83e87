# Of the flags that set a grace period, only --force frees a pod from a node that is gone.
run:
  - impact pod/stranded --grace-period=0 --wait=false --timeout=1m
  - impact pod/stranded --force --grace-period=0
  - impact pods --field-selector metadata.name!=stranded --now --ignore-not-found=true -o name
objects:
  Pod healthy:
  Pod stranded: {spec: {nodeName: lost}}
