apiVersion: v2
name: tamp
description: Keeps tables of Parquet files compact, rolled up, deduplicated and within retention
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
