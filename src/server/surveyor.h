#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/worker.h"
#include "server/stopwatch.h"
#include "server/survey.h"

namespace muster::server {

class Agents;
class Engine;

// Takes surveys without holding the loop up: nodes a slice at a time, and jobs on a thread of its own.
// However many ask, it is at work for no more than a tenth of the time, and gives them the last one
// meanwhile.
class Surveyor {
 public:
  using Then = std::move_only_function<void(std::shared_ptr<const Survey>)>;

  Surveyor(net::Loop& loop, const Engine& engine, const Agents& agents)
      : engine_(engine), agents_(agents), pause_(loop), worker_(loop) {}

  void survey(Then then);
  // For putting one into words.
  [[nodiscard]] net::Worker& worker() { return worker_; }

 private:
  void walk_nodes(std::shared_ptr<Survey> survey, const std::string& after);
  void hand_out(std::shared_ptr<const Survey> survey);

  const Engine& engine_;
  const Agents& agents_;
  std::vector<Then> askers_;
  std::shared_ptr<const Survey> last_;
  Stopwatch since_start_;  // Of the last.
  double cost_ = 0;
  net::Timer pause_;
  net::Worker worker_;
};

}  // namespace muster::server
