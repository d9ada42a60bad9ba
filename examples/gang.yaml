# A gang of two nodes whose ranks find each other through MASTER_ADDR and MASTER_PORT:
#   muster run -f examples/gang.yaml
name: gang
nodes: 2
gpus: 4
time: 2m
script: |
  #!/usr/bin/env python3
  import os, socket, time

  env = os.environ
  rank, count = int(env["MUSTER_NODE_RANK"]), int(env["MUSTER_NODE_COUNT"])
  host, port = env["MASTER_ADDR"], int(env["MASTER_PORT"])
  print(f"rank {rank} is on {env['MUSTER_NODE']} with GPUs {env['CUDA_VISIBLE_DEVICES']}", flush=True)

  if rank == 0:
      with socket.create_server(("", port)) as server:
          for _ in range(count - 1):
              peer, (address, _) = server.accept()
              print(f"rank {peer.recv(16).decode()} called from {address}")
      print(f"rank 0 has heard from all {count} ranks")
  else:
      while True:  # Rank 0 may not be listening yet.
          try:
              socket.create_connection((host, port)).sendall(str(rank).encode())
              break
          except ConnectionRefusedError:
              time.sleep(0.05)
