# A full node overflows into a cloud, and a job waits for clean power:  muster sim examples/sim/overflow.yaml
nodes:
  - {names: n1, cpus: 64, memory: 512G, gpus: "h100:8"}
currency: USD
pools:
  - {name: cloud, max_nodes: 4, cpus: 64, memory: 512G, gpus: "h100:8", price: 40}
  - {name: spot, max_nodes: 4, cpus: 64, memory: 512G, gpus: "h100:8", price: 14, spot: true}
carbon:
  hourly: [420, 430, 440, 430, 400, 350, 280, 200, 120, 110, 180, 300]
jobs:
  - {name: pretrain, gpus: 8, time: 8h, runtime: 7h}
  # It has not opted in to spot, so it gets two nodes on demand.
  - {name: urgent, submit: 10m, gpus: 16, time: 2h, runtime: 90m}
  # This one has. It saves when its node is taken back, and resumes on the next.
  - {name: sweep, submit: 20m, gpus: 8, time: 4h, runtime: 3h, spot: true, checkpoint: 20m}
  # It waits for the two cleanest hours.
  - {name: report, submit: 1h, gpus: 4, time: 2h, runtime: 2h, deadline: 11h, optimize: carbon}
events:
  - {at: 1h, node: spot-1, action: reclaim, notice: 2m}
