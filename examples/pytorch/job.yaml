# Data-parallel training on two nodes. torchrun needs no flag for ranks or addresses. From this folder:
#   muster run -f job.yaml
name: pytorch
nodes: 2
gpus: 4
time: 10m
command: [torchrun, train.py]
