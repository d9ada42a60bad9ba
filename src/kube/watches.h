#pragma once

#include <deque>
#include <map>
#include <string>

#include "kube/conventions.h"
#include "kube/reflector.h"
#include "kube/scene.h"

namespace muster::kube {

// Fills the mirror, with a Reflector for each kind of object.
class Watches {
 public:
  Watches(net::Loop& loop, Scene& scene);

  // Whether the mirror is the whole truth, as far as anyone can know.
  [[nodiscard]] bool are_current() const;
  // Empty unless that is for a failure.
  [[nodiscard]] std::string trouble() const;
  // A pod has named an object that is not there.
  void hurry(Convention convention);
  // After other names have been given to the scheduler.
  void read_pods_again() { pods_->start_over(); }

 private:
  // Keeps `objects` as `read` makes them. `on_change` is given the key.
  template <class Object, class Read, class OnChange>
  Reflector& follow(Reflector::Kind kind, std::map<std::string, Object>& objects, Read read,
                    OnChange on_change);
  void follow_groups(Convention convention, Reflector::Kind kind, GroupInfo (*read)(Json));
  void follow_pods();
  void let_in(const std::string& key);
  [[nodiscard]] bool holds_up(const Reflector& kind) const;

  net::Loop& loop_;
  Scene& scene_;
  std::deque<Reflector> all_;
  Reflector* pods_ = nullptr;
  const Reflector* nodes_ = nullptr;
  std::map<Convention, Reflector*> of_groups_;
};

}  // namespace muster::kube
