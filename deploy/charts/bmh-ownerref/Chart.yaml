apiVersion: v2
name: bmh-ownerref
description: Lets Metal3 hosts move with their machine, and never be deleted with it
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
