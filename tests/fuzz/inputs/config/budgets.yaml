currency: EUR
prices: {gpus: 1.8, gpus.h100: 2.9, cpus: 0.02}
queues: [{name: lab, queues: [{name: a}]}]
budgets:
  - {queue: lab, gpu_hours: 500, per: week, warn_at: 90%, when_spent: serve_last}
  - {each_user: true, cost: 20}
