# A Ray cluster as one job. It ends when the head's program does. With Ray installed, from this folder:
#   muster run -f job.yaml
# The lock is for tasks that meet on one machine, as under `muster up`: starting at once, they take the same socket.
name: ray
groups:
  - name: head
    cpus: 2
    ends_job: always
    script: |
      set -e
      flock --close "/tmp/ray-$UID.lock" ray start --head --port "$MASTER_PORT" --num-cpus 0 --num-gpus 0 \
        --include-dashboard false --disable-usage-stats --object-store-memory 200000000
      python actors.py
  - name: workers
    nodes: 2
    gpus: 4
    cpus: 2
    script: |
      set -e
      until (: < "/dev/tcp/$MUSTER_ADDR_HEAD/$MASTER_PORT") 2> /dev/null; do sleep 1; done
      flock --close "/tmp/ray-$UID.lock" ray start --address "$MUSTER_ADDR_HEAD:$MASTER_PORT" --num-cpus 2 \
        --num-gpus 2 --object-store-memory 200000000 --min-worker-port 0 --max-worker-port 0
      sleep infinity
