#pragma once

#include <memory>
#include <optional>
#include <utility>

namespace muster {

// An optional that takes 8 bytes while it is empty. For what few of a million records have.
template <class T>
class Boxed {
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): as std::optional has it.

  Boxed() = default;
  // NOLINTBEGIN(google-explicit-constructor): likewise.
  Boxed(T value) : held_(std::make_unique<T>(std::move(value))) {}
  Boxed(const std::optional<T>& value) : held_(value ? std::make_unique<T>(*value) : nullptr) {}
  // NOLINTEND(google-explicit-constructor)
  Boxed(const Boxed& other) : held_(other ? std::make_unique<T>(*other) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    held_ = std::move(other.held_);
    return *this;
  }
  ~Boxed() = default;

  [[nodiscard]] bool has_value() const { return held_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  [[nodiscard]] T& operator*() { return *held_; }
  [[nodiscard]] const T& operator*() const { return *held_; }
  [[nodiscard]] T* operator->() { return held_.get(); }
  [[nodiscard]] const T* operator->() const { return held_.get(); }
  [[nodiscard]] T value_or(T otherwise) const { return held_ ? *held_ : std::move(otherwise); }
  [[nodiscard]] std::optional<T> unboxed() const { return held_ ? std::optional(*held_) : std::nullopt; }

  T& emplace() { return *(held_ = std::make_unique<T>()); }
  void reset() { held_.reset(); }

 private:
  std::unique_ptr<T> held_;
};

}  // namespace muster
