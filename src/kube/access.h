#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/environment.h"
#include "model/error.h"

namespace muster::kube {

// Given in place, or as a file, which is read again from time to time.
struct Material {
  std::string text;
  std::string file;

  [[nodiscard]] Result<std::string> read() const;
};

// A program that prints an ExecCredential.
struct Plugin {
  std::vector<std::string> words;
  Environment env;
  std::string api_version;
  bool wants_cluster_info = false;
  std::string install_hint;
};

// Where an API server is, and how to prove who we are to it.
struct Access {
  std::string url;
  bool is_tls = true;
  std::string host;
  std::uint16_t port = 0;
  std::string prefix;  // Of all paths.
  std::string server_name;
  bool checks_nothing = false;
  Material authority;

  Material token;
  Material certificate;
  Material key;
  std::optional<Plugin> plugin;

  std::string space = "default";  // The namespace that we are in.
};

// Its current context. Relative paths start at the folder of `source`.
[[nodiscard]] Result<Access> parse_kubeconfig(std::string_view text, const std::string& source);
[[nodiscard]] Result<Access> read_kubeconfig(const std::string& file);
// By the service account of the pod that this process is in.
[[nodiscard]] Result<Access> access_from_inside();

}  // namespace muster::kube
