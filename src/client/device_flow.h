#pragma once

#include <functional>
#include <string>

#include "format/api_security.h"
#include "net/loop.h"

namespace muster::client {

// A GET to a service that the system's certificate authorities vouch for.
[[nodiscard]] Result<std::string> fetch_from_web(net::Loop& loop, const std::string& url);

// OAuth's device flow (RFC 8628). `tell` says where the user is to go. Returns their identity token once they
// have.
[[nodiscard]] Result<std::string> sign_in_by_device(net::Loop& loop, const api::SignInPlace& place,
                                                    const std::function<void(std::string_view)>& tell);

}  // namespace muster::client
