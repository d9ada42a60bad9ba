listen: '[::1]:7420'
admins: [a]
nodes:
  - {names: 'r[1-2]n[08-10]', cpus: 4, memory: 2Gi, gpus: 'h100:4', gpu_links: [[0, 1], [2, 3]], labels: &l {rack: r1}}
queues: [{name: q}]
env: *l
ports: 20000-20010
keep_ended: 2d
