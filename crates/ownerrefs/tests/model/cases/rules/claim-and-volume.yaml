# A claim waits for its pod, and a volume for its claim.
run: [impact pvc/data -o wide, impact pv/pv-1 -o wide, impact pvc/data pod/db -o wide]
with: [volume, database]
