#pragma once

#include <string>

#include "format/codec.h"
#include "os/files.h"
#include "os/log.h"

// What an agent keeps of its node's health. It can do without, so a full disk or a damaged file is only
// logged.
namespace muster::agent {

template <class T>
[[nodiscard]] T load_kept(const std::string& path) {
  if (!os::exists(path)) return {};
  const Result<std::string> text = os::read_file(path);
  Result<T> kept = text ? format::from_json<T>(*text) : std::unexpected(text.error());
  if (kept) return std::move(*kept);
  os::warn("starting afresh, since '{}' can't be read: {}", path, kept.error().message);
  return {};
}

template <class T>
bool keep(const std::string& path, const T& value) {
  const Result<> saved =
      os::replace_private_file(path, format::to_json(value, format::JsonWriter::Style::kExact) + "\n");
  if (!saved) os::warn("{}", to_text(saved.error()));
  return saved.has_value();
}

}  // namespace muster::agent
