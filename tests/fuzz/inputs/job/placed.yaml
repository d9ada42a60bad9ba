groups:
- {command: a, mig: 3g.40gb, tolerate: [t], prefer: {k: v}}
- {command: b, gpus: 0.5, within: rack, segment: 1, spread: rack, on_nodes: "n[1-2]"}
