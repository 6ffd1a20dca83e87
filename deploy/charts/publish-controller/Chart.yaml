apiVersion: v2
name: publish-controller
description: Publishes a VM exactly once, with a status that is never half written
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
