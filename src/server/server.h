#pragma once

#include <functional>
#include <memory>
#include <string>

#include "control/cluster.h"
#include "format/api_cluster.h"
#include "kube/access.h"
#include "kube/config_map.h"
#include "net/loop.h"

namespace muster::server {

struct Options {
  std::string state;                       // An absolute path.
  std::string config_file;                 // May be empty.
  std::string listen;                      // Overrides the configuration's.
  std::optional<kube::Access> kubernetes;  // The cluster whose pods it schedules.
  std::string config_map;                  // Instead of the file,
  kube::Files config_map_files;            // and what that holds.
  // Where to listen if neither says. The first that is not taken is used.
  std::vector<std::string> default_listen;
  // After each commit and each reload of the configuration.
  std::function<void()> on_change;
  // It can write no more, and should be stopped. One that is started afterwards loads what the store holds.
  std::function<void(const Error&)> on_deposed;
  std::optional<std::int64_t> last_epoch;  // In which this process has led, if it has.
};

// Serves on the loop that it is given, which must not run again once the server is gone.
class Server {
 public:
  // Nothing is created if the configuration is faulty. kUnavailable if another server leads, or PostgreSQL is
  // away.
  [[nodiscard]] static Result<Server> start(net::Loop& loop, Options options);
  Server(Server&&) noexcept;
  ~Server();

  [[nodiscard]] api::Join join() const;
  // It signs in as the server's own user, once.
  [[nodiscard]] Result<std::string> console_link();
  [[nodiscard]] std::int64_t epoch() const;
  [[nodiscard]] const control::Cluster& cluster() const;
  // A faulty file changes nothing.
  Result<api::Reloaded> reload();
  // For a server whose configuration is a ConfigMap. Likewise.
  Result<api::Reloaded> reload(kube::Files files);
  // Cancels every job, gives those that run `grace` at most, and releases what is rented. Returns whether
  // nothing is left.
  bool cancel_all(Duration grace);

 private:
  class Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
  bool is_closing_ = false;
};

[[nodiscard]] Result<Config> read_config(const std::string& file);
// From wherever they say.
[[nodiscard]] Result<Config> read_config(const Options& options);

[[nodiscard]] std::string store_location(const std::string& state, const Config& config);
// Only a server that has used PostgreSQL has one.
[[nodiscard]] std::string server_id_file(const std::string& state);

}  // namespace muster::server
