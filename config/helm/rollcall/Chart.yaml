apiVersion: v2
name: rollcall
description: An authoritative DNS server with built-in Kubernetes discovery
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
