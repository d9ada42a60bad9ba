{name: s, command: x, replicas: 2, ready: {path: /}, autoscale: {max: 3, metric: load, target: 1}}
