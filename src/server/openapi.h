#pragma once

#include <span>
#include <string>

#include "server/routes.h"

namespace muster::server {

// OpenAPI 3.1, as JSON.
[[nodiscard]] std::string openapi_document(std::span<const Route> routes);

}  // namespace muster::server
