#pragma once

#include <memory>
#include <optional>

#include "net/keyring.h"
#include "net/loop.h"
#include "server/keys.h"

namespace muster::server {

// Reads the files, and checks that they could be served.
[[nodiscard]] Result<std::optional<net::Certificate>> read_site_certificate(
    const std::optional<TlsFiles>& files);

// Keeps the listener's keyring in step with the cluster's keys and the site's files.
class Certificates {
 public:
  Certificates(net::Loop& loop, Keys& keys) : keys_(keys), overlap_(loop) {}

  [[nodiscard]] Result<> serve(std::optional<net::Certificate> site);
  // Takes the certificates of keys that have been rotated.
  void adopt(const Keys& next);

  [[nodiscard]] std::shared_ptr<const net::Keyring> keyring() const { return keyring_; }

 private:
  Keys& keys_;
  std::optional<net::Certificate> site_;
  std::shared_ptr<net::Keyring> keyring_ = std::make_shared<net::Keyring>();
  net::Timer overlap_;
};

}  // namespace muster::server
