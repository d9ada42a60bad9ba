#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/codec.h"

// Commands are rows of one table. Parsing, help and completion all read it.
namespace muster::cli {

struct Flag {
  std::string_view name;   // As the field is named: gpu_type for --gpu-type.
  std::string_view value;  // What help calls it. A switch has none.
  std::string_view help;
  char letter = 0;
  format::Type::Shape shape = format::Type::Shape::kOther;
};

// A flag for each of the record's fields that is named here, with that field's help.
[[nodiscard]] std::vector<Flag> flags_for(const format::Record& record, std::initializer_list<Flag> chosen,
                                          std::initializer_list<Flag> others = {});

struct Invocation {
  format::Value flags{.kind = format::Value::Kind::kMap};
  std::vector<std::string> words;

  [[nodiscard]] bool has(std::string_view flag) const { return flags.find(flag) != nullptr; }
  // Empty if it was not given.
  [[nodiscard]] std::string text(std::string_view flag) const;

  // Sets the fields of `into` for which a flag was given, except for the flags named.
  template <class T>
  [[nodiscard]] Result<> apply_to(T& into, std::initializer_list<std::string_view> except = {}) const {
    return format::decode(format::Reader(format::Reader::From::kFlags),
                          fields_of(record_of(format::Tag<T>{}), except), into);
  }

  [[nodiscard]] format::Value fields_of(const format::Record& record,
                                        std::initializer_list<std::string_view> except) const;
};

enum class Words : std::uint8_t {
  kNone,
  kOptional,
  kOne,
  kOneOrMore,
  kAny,
  kProgram,  // The first word that is no flag begins a command line, and ends ours.
};

struct Command {
  std::string_view name;     // One word or two.
  std::string_view section;  // Of the overview. A command without one is hidden.
  std::string_view summary;
  Words words = Words::kNone;
  std::string_view usage;  // Of the words.
  std::vector<Flag> flags;
  std::string_view details;
  std::vector<std::string_view> examples;
  Result<int> (*run)(const Invocation&) = nullptr;
};

// `arguments` are those after the command's name. Every command has the flag `help`.
[[nodiscard]] Result<Invocation> parse(const Command& command, std::span<const std::string> arguments);

// Finds the command, runs it and reports its error. Returns the exit status: 2 for bad usage.
[[nodiscard]] int run(std::span<const Command> commands, std::span<const std::string> arguments);

}  // namespace muster::cli
