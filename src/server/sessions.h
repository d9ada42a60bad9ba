#pragma once

#include <map>
#include <string>
#include <string_view>

#include "format/api_security.h"
#include "net/http_message.h"
#include "server/identity.h"

// A browser's session is a token that it never sees. Its cookie has that sealed, and its page the key, which
// goes in a header. So a script can't steal the token, another site can't forge a request, and another port
// of the same host, to which browsers give the cookie too, can do nothing with it.
namespace muster::server {

// Empty if the request has no session, or the halves don't fit.
[[nodiscard]] std::string session_token(const net::HttpMessage& request);
// A value for Set-Cookie. With no lifetime, it deletes the cookie.
[[nodiscard]] std::string session_cookie(const net::HttpMessage& request, std::string_view key,
                                         std::string token, Duration lifetime);

// Links to the console that sign in once. They are lost in a restart.
class Tickets {
 public:
  // `address` is the server's, as HOST:PORT.
  [[nodiscard]] Result<api::Ticket> issue(Caller caller, const std::string& address, Instant now);
  [[nodiscard]] Result<Caller> redeem(const std::string& secret, Instant now);

 private:
  struct Ticket {
    Caller caller;
    Instant expires;
  };

  std::map<std::string, Ticket> tickets_;  // By the hash of their secret.
};

}  // namespace muster::server
