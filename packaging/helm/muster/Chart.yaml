apiVersion: v2
name: muster
description: A scheduler for AI clusters, with gangs, timed backfill and a tree of quotas
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
