# A cluster with clean power and two idle nodes:  muster sim examples/sim/overflow.yaml --peers examples/sim/peer.yaml
nodes:
  - {names: "n[1-3]", cpus: 64, memory: 512G, gpus: "h100:8"}
currency: USD
prices: {gpus: 3}
carbon:
  hourly: [40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40]
jobs:
  - {name: resident, gpus: 8, time: 12h, runtime: 10h}
