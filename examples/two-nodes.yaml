# Two nodes with declared GPUs, for trying muster on a machine that has none:
#   muster up --config examples/two-nodes.yaml
nodes:
  - names: n[1-2]
    cpus: 64
    memory: 512G
    gpus: h100:8
    gpu_memory: 80G
