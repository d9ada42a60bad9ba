#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/worker.h"
#include "server/stopwatch.h"

namespace muster::server {

class Agents;
class Engine;
class Meter;

// Goes over the whole cluster without holding the loop up: nodes a slice at a time, and the rest on a thread
// of its own. However many ask, it is at work for no more than a tenth of the time, and gives them its last
// findings meanwhile. `Findings` is a Survey or an Atlas.
template <class Findings>
class Surveyor {
 public:
  using Then = std::move_only_function<void(std::shared_ptr<const Findings>)>;

  Surveyor(net::Loop& loop, const Engine& engine, const Agents& agents, const Meter& meter)
      : engine_(engine), agents_(agents), meter_(meter), pause_(loop), worker_(loop) {}

  void survey(Then then);
  // For putting them into words.
  [[nodiscard]] net::Worker& worker() { return worker_; }

 private:
  void walk_nodes(std::shared_ptr<Findings> findings, const std::string& after);
  void hand_out(std::shared_ptr<const Findings> findings);

  const Engine& engine_;
  const Agents& agents_;
  const Meter& meter_;
  std::vector<Then> askers_;
  std::shared_ptr<const Findings> last_;
  Stopwatch since_start_;  // Of the last.
  double cost_ = 0;
  net::Timer pause_;
  net::Worker worker_;
};

}  // namespace muster::server
