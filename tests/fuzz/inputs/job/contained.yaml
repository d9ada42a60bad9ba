command: a
image: ubuntu
mounts: ['/a:/b:ro']
secrets: {A: b}
secret_files: [c]
