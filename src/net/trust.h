#pragma once

#include <memory>
#include <string>

#include "net/crypto.h"

struct ssl_ctx_st;
struct ssl_st;

namespace muster::net {

// How a client knows a server that has its certificate from an authority, and what it shows that server.
class Trust {
 public:
  struct Terms {
    std::string authorities;  // In PEM. If empty, the system's.
    std::string server_name;  // Or address, that the certificate must have.
    bool checks_nothing = false;
    Certificate own;  // May be empty.
  };

  [[nodiscard]] static Result<std::shared_ptr<const Trust>> make(const Terms& terms);

  // The caller gets a reference of its own.
  [[nodiscard]] ssl_ctx_st* share_context() const;
  void prepare(ssl_st* connection) const;
  // After a handshake has failed. Empty unless the server's certificate was the cause.
  [[nodiscard]] static std::string objection_to(const ssl_st* connection);

 private:
  std::shared_ptr<ssl_ctx_st> context_;
  std::string server_name_;
};

}  // namespace muster::net
