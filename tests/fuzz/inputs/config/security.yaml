roles: [{role: queue_manager, groups: ['sso:a'], queue: q}]
queues: [{name: q, allow: {users: [a]}, max_priority: 3}]
sso: {issuer: 'https://a', client_id: c, accounts: [{group: g, account: a}]}
admission: {rules: [{name: r, require: [time], images: ['a.b/*'], caps: {gpus: 8}}]}
