#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/limits.h"

namespace muster::format {

// A parsed document. YAML, JSON and command-line flags all become this, so one decoder serves them.
// Scalars stay text until a field gives them a type: a job may be named `007` or `no`.
struct Value {
  enum class Kind : std::uint8_t { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 0;     // From 1, or 0 if unknown.
  std::string key;  // If this is a member of a map.
  std::string text;
  std::vector<Value> items;  // Of a list or a map, in the order written.

  [[nodiscard]] const Value* find(std::string_view name) const;
};

// Both refuse documents beyond the limits on nesting and on the number of values.
[[nodiscard]] Result<Value> parse_json(std::string_view text,
                                       std::size_t most_values = limits::kDocumentValues);

// For another program's documents, of any size. The lists and maps under the key `unwanted` are left empty.
[[nodiscard]] Result<Value> parse_json_without(std::string_view text, std::string_view unwanted);

// `source` names the file in errors. A byte-order mark and CRLF line ends make no difference.
[[nodiscard]] Result<Value> parse_yaml(std::string_view text, std::string_view source,
                                       std::size_t most_values = limits::kDocumentValues);

// For what muster itself has written. It adds fields to what it accepted, and must always read that back.
inline constexpr std::size_t kAnyNumberOfValues = SIZE_MAX;

// Without a UTF-8 byte-order mark, and with LF for CRLF, or for CR in a file that has no LF.
[[nodiscard]] std::string plain_text(std::string_view saved);

}  // namespace muster::format
