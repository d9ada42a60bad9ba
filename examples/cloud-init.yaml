#cloud-config
# Takes a bare Debian 12 or Ubuntu 22.04 machine to a joined node. Its image should have NVIDIA's driver.
# Fill in the server and the token from `muster node join-command`, and where you keep the package.
# Whoever can read this file can join machines until the token expires.
package_update: true
packages: [curl, libhwloc15]

write_files:
  - path: /etc/default/muster-agent
    permissions: "0600"
    content: |
      MUSTER_AGENT_FLAGS=--server SERVER
      MUSTER_JOIN_TOKEN=TOKEN

runcmd:
  - [curl, --fail, --silent, --show-error, --retry, "5", --output, /var/tmp/muster.deb, PACKAGE_URL]
  - [apt-get, install, -y, -o, "Dpkg::Options::=--force-confold", /var/tmp/muster.deb]
  - [systemctl, enable, --now, muster-agent]
