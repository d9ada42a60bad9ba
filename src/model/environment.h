#pragma once

#include <map>
#include <memory>
#include <string>

namespace muster {

using Environment = std::map<std::string, std::string>;

// A job's variables. They are most of its size, and mostly those of its owner's last job, so copies share
// them until one is edited.
class SharedEnvironment {
 public:
  SharedEnvironment() = default;
  explicit SharedEnvironment(Environment variables)
      : held_(std::make_shared<Environment>(std::move(variables))) {}

  [[nodiscard]] const Environment& get() const {
    static const Environment kNone;
    return held_ ? *held_ : kNone;
  }
  [[nodiscard]] Environment& edit() {
    if (held_.use_count() != 1) held_ = std::make_shared<Environment>(get());
    return *held_;
  }
  [[nodiscard]] bool empty() const { return get().empty(); }

  friend bool operator==(const SharedEnvironment& a, const SharedEnvironment& b) {
    return a.held_ == b.held_ || a.get() == b.get();
  }

  // Takes `last`'s copy if that is equal, and otherwise becomes the last.
  void share_with(SharedEnvironment& last) {
    if (*this == last) {
      held_ = last.held_;
    } else {
      last = *this;
    }
  }

 private:
  std::shared_ptr<Environment> held_;
};

}  // namespace muster
