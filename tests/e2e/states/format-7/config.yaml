keep_ended: 3650d
keep_audit: 3650d
usage_half_life: 3650d
queues: [{name: research, guarantee: {gpus: 4}}, {name: production}]
