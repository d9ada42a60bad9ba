# From this folder:  muster service apply service.yaml --wait
name: echo
replicas: 2
gpus: 0.25
code: .
command: [python3, serve.py]
ready: {path: /health}
autoscale: {min: 2, max: 4, metric: requests_under_way, target: 8}
