# On the server: muster token create --role viewer --note prometheus > muster.token
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: muster
    # Plain HTTP is served on loopback alone. From another machine, give the server a certificate, and say https.
    scheme: http
    authorization: {credentials_file: muster.token}
    static_configs:
      - targets: ["127.0.0.1:7420"]
