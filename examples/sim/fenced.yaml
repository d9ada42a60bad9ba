# The cluster of cluster.yaml, with each team kept to its own share.
nodes:
  - {names: "n[1-8]", cpus: 96, memory: 1T, gpus: "h100:8"}
queues:
  - {name: language, limit: {gpus: 32}, order: fifo}
  - {name: vision, limit: {gpus: 16}, order: fifo}
  - {name: speech, limit: {gpus: 16}, order: fifo}
