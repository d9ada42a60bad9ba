#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/value.h"
#include "model/selector.h"
#include "model/time.h"

namespace muster::kube {

// A way into a parsed object. What is not there reads as empty, as Kubernetes leaves out what is.
class Json {
 public:
  Json(const format::Value& value)
      : value_(&value) {}  // NOLINT(google-explicit-constructor): for loops over items.

  [[nodiscard]] Json operator[](std::string_view key) const {
    const format::Value* member = value_->find(key);
    return member == nullptr ? nothing() : *member;
  }
  [[nodiscard]] bool is_there() const { return value_->kind != format::Value::Kind::kNull; }
  [[nodiscard]] const std::string& key() const { return value_->key; }
  [[nodiscard]] const std::string& text() const { return value_->text; }
  // Of a list, or the members of a map.
  [[nodiscard]] std::span<const format::Value> items() const { return value_->items; }

  [[nodiscard]] std::optional<std::int64_t> number() const;
  [[nodiscard]] std::optional<Instant> time() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] Labels labels() const;
  // Of a list, the first item whose `field` is so.
  [[nodiscard]] Json where(std::string_view field, std::string_view is) const;

 private:
  static const format::Value& nothing();

  const format::Value* value_;
};

// Empty if it is not there.
[[nodiscard]] const std::string& value_in(const Labels& labels, const std::string& key);

// As a JSON string.
[[nodiscard]] std::string quoted(std::string_view text);
// 2026-03-01T14:05:09Z.
[[nodiscard]] std::string timestamp(Instant at);

}  // namespace muster::kube
