#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/codec.h"
#include "model/config.h"
#include "model/error.h"

namespace muster::format {

// Checks the whole file, and names every problem with its line. An empty file gives the defaults.
[[nodiscard]] Result<Config> parse_config(std::string_view text, const std::string& source);

[[nodiscard]] const Record& record_of(Tag<Config>);

// Counts before anything is kept, since a few lines can name millions of nodes.
[[nodiscard]] Result<> check_node_count(const Value& document, const std::string& source);

struct HostPort {
  std::string host;  // May be empty.
  std::uint16_t port = 0;
};

inline constexpr std::uint16_t kDefaultPort = 7420;

// host, host:port, :port or [::1]:port.
[[nodiscard]] Result<HostPort> parse_host_port(std::string_view text);
[[nodiscard]] std::string host_port_text(const HostPort& address);

}  // namespace muster::format
