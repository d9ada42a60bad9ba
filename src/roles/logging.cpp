#include "roles/logging.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <tuple>

#include "model/text.h"
#include "os/log.h"
#include "os/process.h"

namespace muster::roles {
namespace {

constexpr const char* kVariable = "MUSTER_LOG_FORMAT";

// As RFC 3339 has it.
std::string utc_text(Instant at) {
  const std::time_t seconds = at.time_since_epoch() / 1s;
  std::tm parts{};
  std::ignore = ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", std::string_view(text.data(), length), (at.time_since_epoch() % 1s) / 1ms);
}

std::string as_json(const os::LogEntry& entry) {
  format::JsonWriter json(format::JsonWriter::Style::kPublic);
  json.begin_map()
      .key("time")
      .string(utc_text(entry.time))
      .key("level")
      .string(entry.is_warning ? "warning" : "info");
  json.key("source").string(entry.source).key("message").string(entry.message);
  for (const auto& [name, value] : entry.fields) json.key(name).string(value);
  return json.end_map().take();
}

}  // namespace

Result<> set_up_log(const cli::Invocation& invocation, std::string who, bool quiet) {
  const bool is_given = invocation.has(kLogFormatFlag.name);
  const std::string format = is_given ? invocation.text(kLogFormatFlag.name) : os::variable(kVariable);
  if (!format.empty() && format != "text" && format != "json")
    return fail(
        ErrorCode::kInvalid,
        fmt::format("{}: {} is not a format", is_given ? "--log-format" : kVariable, in_quotes(format)),
        "write text or json");
  if (is_given) ::setenv(kVariable, format.c_str(), /*replace=*/1);
  os::set_up_log(std::move(who), quiet, format == "json" ? as_json : nullptr);
  return {};
}

}  // namespace muster::roles
