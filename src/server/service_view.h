#pragma once

#include <span>
#include <string>

#include "control/cluster.h"
#include "format/api_workflows.h"

namespace muster::server {

[[nodiscard]] api::Service view_of(const Service& service, const control::Cluster& cluster, Instant now);
// What Traefik's HTTP provider reads. Without a domain, each service is beneath the path of its name.
[[nodiscard]] std::string traefik_configuration(std::span<const api::Service> services,
                                                const std::string& domain);

}  // namespace muster::server
