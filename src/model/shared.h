#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <vector>

namespace muster {

// A container whose copies share their items until one is edited.
template <class Container>
class Shared {
 public:
  using Item = typename Container::value_type;

  Shared() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): it stands in for the container.
  Shared(Container items) : held_(items.empty() ? nullptr : std::make_shared<Container>(std::move(items))) {}
  Shared(std::initializer_list<Item> items) : Shared(Container(items)) {}

  [[nodiscard]] const Container& get() const {
    static const Container kNone;
    return held_ ? *held_ : kNone;
  }
  [[nodiscard]] Container& edit() {
    if (held_.use_count() != 1) held_ = std::make_shared<Container>(get());
    return *held_;
  }
  void clear() { held_.reset(); }

  // Takes `last`'s copy if that is equal, and otherwise becomes the last.
  void share_with(Shared& last) {
    if (*this == last) {
      held_ = last.held_;
    } else {
      last = *this;
    }
  }

  [[nodiscard]] auto begin() const { return get().begin(); }
  [[nodiscard]] auto end() const { return get().end(); }
  [[nodiscard]] std::size_t size() const { return get().size(); }
  [[nodiscard]] bool empty() const { return !held_ || held_->empty(); }
  [[nodiscard]] const Item& operator[](std::size_t at) const { return get()[at]; }

  friend bool operator==(const Shared& a, const Shared& b) {
    return a.held_ == b.held_ || a.get() == b.get();
  }

 private:
  std::shared_ptr<Container> held_;
};

template <class T>
using SharedList = Shared<std::vector<T>>;

}  // namespace muster
