#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "format/codec.h"
#include "model/error.h"

// Results go to standard output, and all else to standard error.
namespace muster::cli {

void print(std::string_view text);
// Whether something that was printed could not be written.
[[nodiscard]] bool output_failed();
void note(std::string_view text);
void report(const Error& error);

template <class T>
void print_json(const T& value) {
  print(format::indented(format::to_json(value, format::JsonWriter::Style::kPublic)) + "\n");
}

// Of standard output; nothing if that is a file or a pipe, where no text is ever cut.
[[nodiscard]] std::optional<std::size_t> terminal_width();
// In a terminal's columns.
[[nodiscard]] std::size_t width_of(std::string_view text);
// Ends in an ellipsis if it had to be cut.
[[nodiscard]] std::string fitted(std::string_view text, std::size_t width);
// For text that begins at column `indent`, as its further lines then do.
[[nodiscard]] std::string wrapped(std::string_view text, std::size_t indent, std::size_t width);

}  // namespace muster::cli
