#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/error.h"

// Command lines, as getopt_long reads them: letters run together, and a long option may be cut short.
namespace muster::slurm {

struct Option {
  // A name that ends in = takes a value; in ? it may; in + it takes a list, and may be repeated.
  std::string_view form;
  char letter = 0;
  std::string_view variable;  // That gives its default, without the command's prefix.
  std::string_view same_as;

  [[nodiscard]] std::string_view name() const { return form.substr(0, form.find_first_of("=?+")); }
};

struct OptionTable {
  std::vector<Option> honoured;
  std::vector<Option> ignored;  // Nothing that a job gets depends on them.
  std::vector<Option> refused;
};

class Given {
 public:
  std::vector<std::string> words;

  [[nodiscard]] bool has(std::string_view option) const { return values_.contains(option); }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  // Empty if it was not given.
  [[nodiscard]] const std::string& text(std::string_view option) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view option) const;

  // Sets `into` if the option was given. An error names it.
  template <class T, class Parse>
  [[nodiscard]] Result<> read(std::string_view option, T& into, const Parse& parse) const {
    if (!has(option)) return {};
    auto parsed = parse(text(option));
    if (!parsed) return blame(option, parsed.error());
    into = std::move(*parsed);
    return {};
  }
  [[nodiscard]] Result<> read_count(std::string_view option, std::optional<int>& into, int least = 1) const;

  void set(std::string_view option, std::string value) { values_[std::string(option)] = std::move(value); }
  void erase(std::string_view option) { values_.erase(std::string(option)); }
  // Takes from `weaker` the options that this lacks.
  void fall_back_on(const Given& weaker) { values_.insert(weaker.values_.begin(), weaker.values_.end()); }

  [[nodiscard]] static std::unexpected<Error> blame(std::string_view option, const Error& error);

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

enum class Operands : std::uint8_t {
  kAnywhere,
  kEndOptions,  // The first begins a command line of its own.
};

// Every command has --help, --usage and --version.
[[nodiscard]] Result<Given> parse_options(const OptionTable& table, std::span<const std::string> arguments,
                                          Operands operands);
[[nodiscard]] Given options_in_environment(const OptionTable& table, std::string_view prefix);
[[nodiscard]] std::string options_text(const OptionTable& table);

// Between commas, without empty ones.
[[nodiscard]] std::vector<std::string> list_in(std::string_view text);
// With the empty ones, and nothing trimmed.
[[nodiscard]] std::vector<std::string_view> lines_in(std::string_view text, char separator = '\n');
[[nodiscard]] bool same_word(std::string_view a, std::string_view b);

}  // namespace muster::slurm
