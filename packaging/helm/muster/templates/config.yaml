apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
data:
  {{- /* JSON is YAML, and keeps large numbers from being written with an exponent. */}}
  config.yaml: |
    {{- toPrettyJson .Values.config | nindent 4 }}
