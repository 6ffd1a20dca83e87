apiVersion: v2
name: guestoptions-gc
description: Keeps VM Operator's guest options true to the hardware versions that report them
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
