# Lending, reclaim and backfill on two nodes:  muster sim examples/sim/scenario.yaml
nodes:
  - {names: "n[1-2]", cpus: 64, memory: 512G, gpus: "h100:8"}
queues:
  - {name: vision, guarantee: {gpus: 8}}
  - {name: speech, guarantee: {gpus: 8}}
jobs:
  # Speech is idle, so vision borrows its node.
  - {name: pretrain, queue: vision, gpus: 8, time: 6h, runtime: 5h}
  - {name: ablation, queue: vision, gpus: 8, time: 6h, runtime: 3h, checkpoint: 20m}
  # Speech takes it back. The job with the least unsaved work makes way, and later resumes.
  - {name: finetune, queue: speech, submit: 1h, gpus: 4, time: 2h, runtime: 90m}
  # This one ends before the node is needed again, so it need not wait.
  - {name: eval, queue: vision, submit: 70m, gpus: 2, time: 30m, runtime: 20m}
events:
  - {at: 4h, node: n2, action: fail}
  - {at: 4h15m, node: n2, action: recover}
