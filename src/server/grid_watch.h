#pragma once

#include <optional>
#include <string>

#include "format/api_reach.h"
#include "net/web.h"
#include "net/worker.h"
#include "server/engine.h"

namespace muster::server {

// Keeps the core's forecast of carbon, or of the price of power, fresh. If it can't, the one that the core
// has goes stale by itself.
class GridWatch {
 public:
  // Requires: the aim is carbon or cost.
  GridWatch(net::Loop& loop, Engine& engine, Optimize aim);

  // After the configuration has changed, or the core was rebuilt.
  void configure();
  // Nothing unless it has a source.
  [[nodiscard]] std::optional<api::GridOutlook> outlook() const;

 private:
  [[nodiscard]] const GridSource& source() const { return engine_.cluster().config().source_of(aim_); }
  void fetch();
  void log_in();
  void ask(net::WebCall::Request request, std::function<void(const std::string& body)> then);
  void ask_for_forecast(const std::string& path, net::Headers headers);
  void take(const Series& series, Instant made);
  void fail_with(const Error& why);

  net::Loop& loop_;
  Engine& engine_;
  Optimize aim_;
  std::string trouble_;
  std::optional<net::WebCall> call_;
  std::optional<net::Worker> reader_;  // A file may be on a server that hangs.
  net::Timer next_;
};

}  // namespace muster::server
