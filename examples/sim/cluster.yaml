# Three teams that lend each other what they don't use.
#   muster sim examples/sim/cluster.yaml --trace examples/sim/trace.csv --compare examples/sim/fenced.yaml
nodes:
  - {names: "n[1-8]", cpus: 96, memory: 1T, gpus: "h100:8"}
queues:
  - {name: language, guarantee: {gpus: 32}}
  - {name: vision, guarantee: {gpus: 16}}
  - {name: speech, guarantee: {gpus: 16}, order: shortest}
