apiVersion: v2
name: delete-guard
description: Has the API server refuse any delete that would take a protected object
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
