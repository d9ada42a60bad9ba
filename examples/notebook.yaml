# JupyterLab on a quarter of a GPU. With Jupyter installed:
#   export JUPYTER_TOKEN=$(openssl rand -hex 16); echo "The password is $JUPYTER_TOKEN"
#   muster forward "$(muster submit -f examples/notebook.yaml)"
name: notebook
gpus: 0.25
ports: 1
interactive: true
time: 12h
# Jupyter closes kernels that have been idle for an hour, and itself half an hour after the last. That frees the
# share even if a neighbour keeps the card busy, which would hide it from max_idle.
max_idle: 2h
script: |
  exec jupyter lab --no-browser --allow-root --ip 127.0.0.1 --port "$MUSTER_PORT" --ServerApp.port_retries=0 \
    --MappingKernelManager.cull_idle_timeout=3600 --MappingKernelManager.cull_connected=True \
    --ServerApp.shutdown_no_activity_timeout="${IDLE_SECONDS:-1800}"
