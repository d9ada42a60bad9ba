# Build it from packaging/Containerfile, and push it where your nodes can pull it.
image:
  repository: muster
  tag: "" # The chart's appVersion, if empty.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# muster's configuration, as in its own file: queues, topology, kubernetes and the rest. It becomes a ConfigMap,
# whose changes the server follows without a restart.
config: {}

# More than one need `config.database`. One leads, and the others stand by.
replicas: 1

# A Secret with PostgreSQL's password, which should not be in the ConfigMap.
databasePassword:
  secret: ""
  key: password

# Where SQLite keeps the cluster's state, without `config.database`. Uninstalling the chart leaves it.
storage:
  size: 10Gi
  className: "" # The cluster's default, if empty.

# Lets it choose the volumes and nodes for claims that wait for their first consumer.
bindVolumes: true

service:
  type: ClusterIP
  port: 7420

resources:
  requests: {cpu: "1", memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
