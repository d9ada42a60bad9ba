current-context: a
contexts: [{name: a, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://api.example.org:6443", certificate-authority-data: a2V5}}]
users: [{name: u, user: {exec: {command: ./get, args: [token], env: [{name: A, value: b}]}}}]
