#include "kube/config_map.h"

#include <fmt/core.h>

#include "kube/herald.h"
#include "kube/reflector.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::kube {
namespace {

// Its namespace and its name.
std::pair<std::string, std::string> parts_of(const std::string& name, const Access& access) {
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos) return {access.space, name};
  return {name.substr(0, slash), name.substr(slash + 1)};
}

Reflector::Kind kind_for(const std::string& name, const Access& access) {
  const auto [space, own] = parts_of(name, access);
  return {.name = "the ConfigMap " + name,
          .path = path_of(space, "configmaps"),
          .field_selector = "metadata.name=" + own};
}

}  // namespace

Result<Files> fetch_config_map(const Access& access, const std::string& name) {
  net::Loop loop;
  Api api(loop, access);
  const auto [space, own] = parts_of(name, access);
  Answer answer;
  api.send({.path = path_of(space, "configmaps", own)}, [&](const Answer& given) {
    answer = given;
    loop.stop();
  });
  loop.run();
  const Result<format::Value> object = format::parse_json_without(answer.body, "managedFields");
  if (answer.is_ok() && object) return Json(*object)["data"].labels();
  return fail(ErrorCode::kInvalid,
              fmt::format("cannot read the ConfigMap {}/{} at {}: {}", space, own, access.url, answer.why()));
}

struct ConfigMapWatch::Parts {
  Parts(net::Loop& loop, Access access, const std::string& name, OnChange handler)
      : api(loop, std::move(access)),
        on_change(std::move(handler)),
        reflector(loop, api, kind_for(name, api.access()),
                  {.on_object = [this](const std::string&, Json object) { take(object); },
                   .on_gone =
                       [](const std::string& key) {
                         os::warn("the ConfigMap {} is gone, and the configuration stays as it was", key);
                       },
                   .on_state = [] {}}) {}

  void take(Json object) {
    Files files = object["data"].labels();
    if (std::exchange(last, files) == files) return;
    const Result<> taken = on_change(std::move(files));
    if (taken) return;
    const Json metadata = object["metadata"];
    const Event event{.kind = "ConfigMap",
                      .space = metadata["namespace"].text(),
                      .name = metadata["name"].text(),
                      .uid = metadata["uid"].text(),
                      .is_warning = true,
                      .reason = "Refused",
                      .message = "the configuration stays as it was: " + to_text(taken.error())};
    api.send(request_for(event, os::now()), [](const Answer&) {});
  }

  Api api;
  OnChange on_change;
  std::optional<Files> last;
  Reflector reflector;
};

ConfigMapWatch::ConfigMapWatch(net::Loop& loop, Access access, const std::string& name, OnChange on_change)
    : parts_(std::make_unique<Parts>(loop, std::move(access), name, std::move(on_change))) {}

ConfigMapWatch::~ConfigMapWatch() = default;

}  // namespace muster::kube
