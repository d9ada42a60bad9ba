#pragma once

#include <optional>
#include <string>

#include "net/http_message.h"
#include "net/script.h"

namespace muster::net {

// One request to a service that is not muster's. It is made by curl, which knows the site's proxies and
// certificate authorities. Redirections are not followed. Destroying it hangs up.
class WebCall {
 public:
  struct Request {
    std::string url;
    Headers headers;
    std::optional<std::string> body;  // With one, it is a POST.
    Duration timeout = 10s;
    std::string method;      // Instead of GET or POST.
    std::string login;       // USER:PASSWORD.
    bool is_direct = false;  // Never through a proxy.
  };
  // Gets the status and the body, whatever they are. May destroy the call.
  using Done = std::move_only_function<void(Result<HttpMessage>)>;

  WebCall(Loop& loop, const Request& request, Done done);

 private:
  os::Fd body_;
  std::optional<Script> curl_;
};

}  // namespace muster::net
