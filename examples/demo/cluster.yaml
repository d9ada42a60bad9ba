# For scripts/demo, whose 48 pretend nodes have 384 GPUs.
topology: [block, rack]
queues:
  - name: research
    guarantee: {gpus: 224}
    queues:
      - {name: language, guarantee: {gpus: 160}, priority_preemption: true}
      - {name: vision, guarantee: {gpus: 64}}
  - name: product
    guarantee: {gpus: 96}
    queues:
      - {name: finetuning, guarantee: {gpus: 64}}
      - {name: evaluation, guarantee: {gpus: 32}, order: shortest}
  - {name: notebooks, guarantee: {gpus: 16}, limit: {gpus: 32}}
currency: USD
prices: {gpus.h100: 2.5}
budgets:
  - {queue: research, gpu_hours: 400, per: day, when_spent: serve_last}
  - {queue: product, cost: 2000, per: week}
  - {queue: notebooks, gpu_hours: 4, per: day, when_spent: warn}
