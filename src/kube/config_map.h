#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "kube/access.h"
#include "net/loop.h"

// A ConfigMap whose entries are the configuration's files. It is named NAME, or NAMESPACE/NAME.
namespace muster::kube {

using Files = std::map<std::string, std::string>;

inline constexpr const char* kConfigEntry = "config.yaml";

// Blocks until the API server has answered.
[[nodiscard]] Result<Files> fetch_config_map(const Access& access, const std::string& name);

class ConfigMapWatch {
 public:
  // Gets each state of it, the present one first. A refusal becomes an event of the ConfigMap.
  using OnChange = std::function<Result<>(Files)>;

  // The loop must not run again once it is gone.
  ConfigMapWatch(net::Loop& loop, Access access, const std::string& name, OnChange on_change);
  ~ConfigMapWatch();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace muster::kube
