# muster pipeline submit examples/pipeline.yaml --set epochs=5 --wait
# muster schedule apply examples/pipeline.yaml
name: tune
parameters: {epochs: 3}
schedule: {cron: 30 2 * * mon-fri, time_zone: Europe/Berlin}
defaults: {time: 1h}
jobs:
  - name: prepare
    command: [echo, preparing]
  - name: train
    after: prepare
    matrix: {lr: [0.1, 0.01], seed: [1, 2]}
    gpus: 1
    command: [echo, "--lr={{ lr }}", "--seed={{ seed }}", "--epochs={{ epochs }}"]
  - name: evaluate
    after: train
    matrix: {lr: [0.1, 0.01]}  # Each waits only for the two of its rate.
    command: echo "evaluating $lr"
  - name: alert
    after_failure: train
    command: [echo, training has failed]
  - name: report
    after_any: evaluate
    command: [echo, reporting]
