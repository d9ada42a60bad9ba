# From this folder: muster submit -f job.yaml. Then try `muster requeue ID`, `muster logs ID` and `muster show ID`.
name: resumable
gpus: 1
checkpoint: 10s
checkpoint_signal: USR1
max_silence: 2m
command: [python3, resumable.py]
