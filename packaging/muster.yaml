# The server's configuration: see /usr/share/doc/muster/docs/cluster.md.
# `muster config check /etc/muster.yaml` checks it, and `systemctl reload muster-server` applies it.
queues:
  - name: default
