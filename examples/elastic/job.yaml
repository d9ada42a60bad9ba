# Trains on as many nodes as there are to be had. With the muster package installed, from this folder:
#   muster submit -f job.yaml
name: elastic
nodes: 3
min_nodes: 1
gpus: 3
checkpoint: 1m
resize_cooldown: 10s
command: [torchrun, elastic.py]
