apiVersion: v2
name: nodepool-mirror-cleaner
description: Removes a deleted NodePool's mirrored ConfigMaps from HyperShift guest clusters
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
