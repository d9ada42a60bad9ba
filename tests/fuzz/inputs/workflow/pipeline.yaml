name: p
parameters: {n: 1}
schedule: {cron: "@daily"}
jobs:
- {name: a, matrix: {k: [1, 2]}, command: [x, "{{k}}"], cpus: "{{ n }}"}
- {name: b, after_failure: a, command: y, inputs: {d: "s3://b/k"}}
