#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace muster {

// A list whose copies share their items until one is edited.
template <class T>
class SharedList {
 public:
  [[nodiscard]] const std::vector<T>& get() const {
    static const std::vector<T> kNone;
    return held_ ? *held_ : kNone;
  }
  [[nodiscard]] std::vector<T>& edit() {
    if (held_.use_count() != 1) held_ = std::make_shared<std::vector<T>>(get());
    return *held_;
  }

  [[nodiscard]] auto begin() const { return get().begin(); }
  [[nodiscard]] auto end() const { return get().end(); }
  [[nodiscard]] std::size_t size() const { return get().size(); }
  [[nodiscard]] bool empty() const { return get().empty(); }
  [[nodiscard]] const T& operator[](std::size_t at) const { return get()[at]; }

 private:
  std::shared_ptr<std::vector<T>> held_;
};

}  // namespace muster
