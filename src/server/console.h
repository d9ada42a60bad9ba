#pragma once

#include "net/http_server.h"

namespace muster::server {

// Answers if the request is for the console's page or for one of its files, which are built into the binary.
// They hold no data, so anyone may have them.
[[nodiscard]] bool serve_console(net::HttpExchange& exchange);

}  // namespace muster::server
