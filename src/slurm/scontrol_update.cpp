#include <fmt/core.h>

#include <algorithm>

#include "format/ranges.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

Result<> update_nodes(Tool& tool, std::span<const std::string> words) {
  const Result<Given> settings = settings_in(words, {"nodename", "state", "reason"});
  MUSTER_TRY(settings);
  const std::string state = format::lower_case(settings->text("state"));
  const bool drains = state == "drain" || state == "down";
  if (!drains && state != "resume" && state != "undrain" && state != "idle")
    return fail(ErrorCode::kInvalid, "State must be DRAIN or RESUME");
  if (drains && settings->text("reason").empty())
    return fail(ErrorCode::kInvalid, "You must specify a reason when DRAINING a node");
  if (state == "down") tool.say("warning: it is drained, and the jobs on it run on; `scancel -w` ends them");
  const Result<std::vector<std::string>> nodes = format::parse_host_list(settings->text("nodename"));
  MUSTER_TRY(nodes);
  for (const std::string& node : *nodes) {
    MUSTER_TRY(tool.call<api::Node>(
        "POST", client::Client::node_path(node) + (drains ? "/drain" : "/resume"),
        drains ? client::body_of(api::DrainRequest{.reason = settings->text("reason")}) : ""));
  }
  return {};
}

}  // namespace

Result<Given> settings_in(std::span<const std::string> words, std::vector<std::string_view> known) {
  Given settings;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    std::size_t equals = word.find('=');
    std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
    if (equals == std::string::npos && at + 1 < words.size()) value = words[++at];
    if (equals != std::string::npos && equals > 0 && (word[equals - 1] == '+' || word[equals - 1] == '-'))
      value.insert(0, 1, word[--equals]);
    const std::string key = format::lower_case(word.substr(0, equals));
    const auto name =
        std::ranges::find_if(known, [&](std::string_view each) { return abbreviates(key, each, 3); });
    if (name == known.end())
      return fail(ErrorCode::kInvalid, "muster can't honour " + in_quotes(word),
                  "here it takes " + listed(std::vector<std::string>(known.begin(), known.end()), 40));
    settings.set(*name, std::move(value));
  }
  return settings;
}

Result<> update(Tool& tool, std::span<const std::string> words) {
  for (const std::string& word : words) {
    const std::string key = word.substr(0, word.find('='));
    if (abbreviates(key, "jobid", 3)) return update_job(tool, words);
    if (abbreviates(key, "nodename", 4)) return update_nodes(tool, words);
  }
  return fail(ErrorCode::kInvalid, "it updates a JobId= or a NodeName=",
              "the rest is in the configuration file; `scontrol reconfigure` reads that again");
}

Result<> create(Tool& tool, std::span<const std::string> words) {
  if (!words.empty() && abbreviates(words[0], "reservation", 3)) words = words.subspan(1);
  const Result<Given> settings = settings_in(
      words, {"reservationname", "starttime", "endtime", "duration", "nodes", "users", "accounts", "flags"});
  MUSTER_TRY(settings);
  const auto moment = [](std::string_view text) { return parse_moment(text, os::now()); };
  BookingRequest request{.name = settings->text("reservationname"),
                         .maintenance = format::lower_case(settings->text("flags")).contains("maint")};
  if (!request.maintenance) request.users = settings->list("users");
  if (!request.maintenance) request.queues = settings->list("accounts");
  if (!same_word(settings->text("starttime"), "now"))
    MUSTER_TRY(settings->read("starttime", request.start, moment));
  std::optional<Duration> duration;
  std::optional<Instant> end;
  MUSTER_TRY(settings->read("duration", duration, parse_time_limit));
  MUSTER_TRY(settings->read("endtime", end, moment));
  request.duration = end ? *end - request.start.value_or(os::now()) : duration.value_or(24h * 365);
  MUSTER_TRY(settings->read("nodes", request.nodes.names, format::parse_host_list));
  if (same_word(settings->text("nodes"), "all")) {
    const Result<std::vector<api::Node>> nodes = tool.nodes();
    MUSTER_TRY(nodes);
    request.nodes.names.clear();
    for (const api::Node& node : *nodes) request.nodes.names.push_back(node.name);
  }
  MUSTER_TRY(tool.call<api::Reservation>("POST", "/v1/reservations", client::body_of(request)));
  tool.out() = fmt::format("Reservation created: {}\n", request.name);
  return {};
}

Result<> remove(Tool& tool, std::span<const std::string> words) {
  const Result<Given> settings = settings_in(words, {"reservationname"});
  MUSTER_TRY(settings);
  MUSTER_TRY(tool.call<api::Reservation>(
      "DELETE", "/v1/reservations/" + net::url_encode(settings->text("reservationname"))));
  return {};
}

}  // namespace muster::slurm
