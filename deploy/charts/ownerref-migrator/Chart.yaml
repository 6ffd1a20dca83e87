apiVersion: v2
name: ownerref-migrator
description: Keeps owner references on an API version that the garbage collector can resolve
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
