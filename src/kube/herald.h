#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "kube/scene.h"
#include "net/worker.h"

namespace muster::kube {

// What `kubectl describe` shows beside an object.
struct Event {
  std::string kind = "Pod";
  std::string space;
  std::string name;
  std::string uid;
  bool is_warning = false;
  std::string reason;
  std::string message;
};

[[nodiscard]] Event event_for(const PodInfo& pod, bool is_warning, std::string reason, std::string message);
[[nodiscard]] Request request_for(const Event& event, Instant now);

// Tells each pod that waits why, in its PodScheduled condition and its events. It writes at a bounded rate,
// and only while no binding or eviction waits.
class Herald {
 public:
  Herald(net::Loop& loop, Scene& scene) : scene_(scene), forecaster_(loop) {}

  // Beyond some thousands that wait, the oldest are dropped.
  void announce(Event event);
  // Returns when to call it again.
  Instant work(Instant now);

 private:
  struct Told {
    Instant next_look;
    Instant written;
    std::string message;
    std::string gist;
  };
  struct Word {
    std::string reason;
    std::string message;
    std::string gist;  // While this stays, the message is renewed only now and then.
  };

  void look_again(const std::string& uid, Instant at);
  [[nodiscard]] std::optional<Word> word_for(const PodInfo& pod, Instant now);
  void tell(const std::string& uid, Instant now);
  void renew_estimates(Instant now);
  void write(Request request);

  Scene& scene_;
  std::set<std::pair<Instant, std::string>> looks_;
  std::unordered_map<std::string, Told> told_;
  std::set<std::string> fresh_;  // They are looked at in the next round.
  std::deque<Event> warnings_;
  std::deque<Event> remarks_;
  Instant next_round_;
  int writes_left_ = 0;
  int under_way_ = 0;

  std::set<JobId> to_estimate_;
  std::map<JobId, Instant> estimates_;
  Instant next_forecast_;
  net::Worker forecaster_;
};

}  // namespace muster::kube
