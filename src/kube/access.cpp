#include "kube/access.h"

#include <fmt/core.h>

#include "format/config_file.h"
#include "format/units.h"
#include "format/urls.h"
#include "kube/json.h"
#include "model/text.h"
#include "net/jws.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::kube {
namespace {

constexpr std::string_view kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

Result<> take_url(const std::string& url, Access& access) {
  access.url = url.contains("://") ? url : "https://" + url;
  MUSTER_TRY(format::check_private_url(access.url));
  access.is_tls = format::lower_case(access.url).starts_with("https://");
  const std::string rest = access.url.substr(access.url.find("://") + 3);
  const std::string authority = rest.substr(0, rest.find('/'));
  const Result<format::HostPort> address = format::parse_host_port(authority);
  MUSTER_TRY(address);
  const std::uint16_t usual = access.is_tls ? 443 : 80;
  access.host = access.server_name = address->host;
  access.port = authority.ends_with(fmt::format(":{}", address->port)) ? address->port : usual;
  access.prefix = rest.substr(authority.size());
  if (access.prefix.ends_with('/')) access.prefix.pop_back();
  return {};
}

bool is_yes(Json value) { return format::parse_bool(value.text()).value_or(false); }

class Kubeconfig {
 public:
  Kubeconfig(Json document, const std::string& source) : document_(document), source_(source) {}

  Result<Access> read() {
    const std::string& current = document_["current-context"].text();
    if (current.empty())
      return fail(ErrorCode::kInvalid, "it has no current-context",
                  "choose one with `kubectl config use-context`");
    const Result<Json> context = entry("context", current);
    MUSTER_TRY(context);
    if (const std::string& space = (*context)["namespace"].text(); !space.empty()) access_.space = space;
    const Result<Json> cluster = entry("cluster", (*context)["cluster"].text());
    MUSTER_TRY(cluster);
    MUSTER_TRY(take_cluster(*cluster));
    if ((*context)["user"].text().empty()) return std::move(access_);
    const Result<Json> user = entry("user", (*context)["user"].text());
    MUSTER_TRY(user);
    MUSTER_TRY(take_user(*user));
    return std::move(access_);
  }

 private:
  [[nodiscard]] Result<Json> entry(const std::string& kind, const std::string& name) const {
    const Json list = document_[kind + "s"];
    if (const Json found = list.where("name", name); found.is_there()) return found[kind];
    std::vector<std::string> names;
    for (const Json each : list.items()) names.push_back(each["name"].text());
    return fail(ErrorCode::kInvalid, fmt::format("it has no {} {}", kind, in_quotes(name)),
                suggest(name, names));
  }

  [[nodiscard]] std::string path_of(const std::string& file) const {
    return file.empty() || file.starts_with('/') ? file : os::parent_of(source_) + "/" + file;
  }

  Result<> take_material(Json from, const std::string& key, Material& into) const {
    into.file = path_of(from[key].text());
    const std::string& data = from[key + "-data"].text();
    if (data.empty()) return {};
    const std::optional<std::string> text = net::from_base64(data);
    if (!text) return fail(ErrorCode::kInvalid, key + "-data is not base64");
    into = {.text = *text};
    return {};
  }

  Result<> take_cluster(Json cluster) {
    if (!cluster["proxy-url"].text().empty())
      return fail(ErrorCode::kInvalid, "muster can't use proxy-url",
                  "run it where it reaches the API server");
    if (cluster["server"].text().empty()) return fail(ErrorCode::kInvalid, "its cluster has no server");
    MUSTER_TRY(take_url(cluster["server"].text(), access_));
    if (const std::string& name = cluster["tls-server-name"].text(); !name.empty())
      access_.server_name = name;
    access_.checks_nothing = is_yes(cluster["insecure-skip-tls-verify"]);
    return take_material(cluster, "certificate-authority", access_.authority);
  }

  Result<> take_user(Json user) {
    for (const char* key : {"auth-provider", "username", "as"}) {
      if (user[key].is_there() && (!user[key].text().empty() || !user[key].items().empty()))
        return fail(ErrorCode::kInvalid, fmt::format("muster can't use `{}`", key),
                    "give its user a token, a client certificate or an exec plugin");
    }
    access_.token = {.text = user["token"].text(), .file = path_of(user["tokenFile"].text())};
    MUSTER_TRY(take_material(user, "client-certificate", access_.certificate));
    MUSTER_TRY(take_material(user, "client-key", access_.key));
    const Json exec = user["exec"];
    if (!exec.is_there()) return {};
    const std::string& command = exec["command"].text();
    if (command.empty()) return fail(ErrorCode::kInvalid, "its exec plugin has no command");
    Plugin& plugin = access_.plugin.emplace(Plugin{.words = exec["args"].texts(),
                                                   .api_version = exec["apiVersion"].text(),
                                                   .wants_cluster_info = is_yes(exec["provideClusterInfo"]),
                                                   .install_hint = exec["installHint"].text()});
    plugin.words.insert(plugin.words.begin(), command.contains('/') ? path_of(command) : command);
    for (const Json variable : exec["env"].items())
      plugin.env[variable["name"].text()] = variable["value"].text();
    return {};
  }

  Json document_;
  const std::string& source_;
  Access access_;
};

}  // namespace

Result<std::string> Material::read() const { return file.empty() ? text : os::read_file(file); }

Result<Access> parse_kubeconfig(std::string_view text, const std::string& source) {
  const Result<format::Value> document = format::parse_yaml(text, source);
  MUSTER_TRY(document);
  Result<Access> access = Kubeconfig(*document, source).read();
  if (!access) access.error().message = fmt::format("{}: {}", source, access.error().message);
  return access;
}

Result<Access> read_kubeconfig(const std::string& file) {
  const Result<std::string> path = os::absolute_path(file);
  MUSTER_TRY(path);
  const Result<std::string> text = os::read_file(*path);
  MUSTER_TRY(text);
  return parse_kubeconfig(*text, *path);
}

Result<Access> access_from_inside() {
  const std::string host = os::variable("KUBERNETES_SERVICE_HOST");
  const std::string port = os::variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty())
    return fail(ErrorCode::kInvalid, "this is no pod: KUBERNETES_SERVICE_HOST and _PORT are not set",
                "outside a cluster, use --kubeconfig FILE");
  const std::string folder(kServiceAccount);
  Access access{.authority = {.file = folder + "ca.crt"}, .token = {.file = folder + "token"}};
  MUSTER_TRY(
      take_url(fmt::format("https://{}:{}", host.contains(':') ? "[" + host + "]" : host, port), access));
  const Result<std::string> space = os::read_file(folder + "namespace");
  MUSTER_TRY(space);
  access.space = format::trimmed(*space);
  return access;
}

}  // namespace muster::kube
