#include "slurm/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/units.h"
#include "model/text.h"
#include "os/process.h"

namespace muster::slurm {
namespace {

constexpr std::array kEveryCommands{Option{"help"}, Option{"usage"}, Option{"version", 'V'}};

bool needs_value(const Option& option) { return option.form.ends_with('=') || option.form.ends_with('+'); }
bool takes_value(const Option& option) { return option.form != option.name(); }
std::string_view meaning_of(const Option& option) {
  return option.same_as.empty() ? option.name() : option.same_as;
}

class Parser {
 public:
  Parser(const OptionTable& table, std::span<const std::string> arguments)
      : table_(table), rest_(arguments) {}

  Result<Given> parse(Operands operands) {
    while (!rest_.empty()) {
      const std::string& word = take();
      if (word == "--") break;
      if (word.starts_with("--")) {
        MUSTER_TRY(long_option(std::string_view(word).substr(2)));
      } else if (word.size() > 1 && word.starts_with('-')) {
        MUSTER_TRY(letters(std::string_view(word).substr(1)));
      } else {
        given_.words.push_back(word);
        if (operands == Operands::kEndOptions) break;
      }
    }
    given_.words.insert(given_.words.end(), rest_.begin(), rest_.end());
    return std::move(given_);
  }

 private:
  const std::string& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  [[nodiscard]] std::vector<const Option*> all_where(const auto& test) const {
    std::vector<const Option*> found;
    for (const std::span<const Option> options :
         {std::span<const Option>(table_.honoured), {table_.ignored}, {table_.refused}, {kEveryCommands}}) {
      for (const Option& option : options) {
        if (test(option)) found.push_back(&option);
      }
    }
    return found;
  }

  static std::vector<std::string> names_of(std::span<const Option* const> options) {
    std::vector<std::string> names;
    names.reserve(options.size());
    for (const Option* option : options) names.push_back(fmt::format("--{}", option->name()));
    return names;
  }

  Result<> long_option(std::string_view text) {
    const std::string_view name = text.substr(0, text.find('='));
    const std::string typed = fmt::format("--{}", name);
    std::vector<const Option*> found = all_where([&](const Option& option) { return option.name() == name; });
    if (found.empty())
      found = all_where([&](const Option& option) { return option.name().starts_with(name); });
    if (found.empty()) {
      const std::vector<std::string> known = names_of(all_where([](const Option&) { return true; }));
      return fail(ErrorCode::kInvalid, "unrecognized option " + in_quotes(typed), suggest(typed, known));
    }
    if (std::ranges::any_of(found,
                            [&](const Option* other) { return meaning_of(*other) != meaning_of(*found[0]); }))
      return fail(ErrorCode::kInvalid, fmt::format("option {} is ambiguous", in_quotes(typed)),
                  "it may be " + listed(names_of(found)));
    if (name.size() == text.size()) return accept(*found[0], std::nullopt);
    if (!takes_value(*found[0]))
      return fail(ErrorCode::kInvalid, fmt::format("option {} takes no value", in_quotes(typed)));
    return accept(*found[0], text.substr(name.size() + 1));
  }

  Result<> letters(std::string_view text) {
    for (; !text.empty(); text.remove_prefix(1)) {
      const std::vector<const Option*> found =
          all_where([&](const Option& option) { return option.letter == text[0]; });
      if (found.empty())
        return fail(ErrorCode::kInvalid, "invalid option " + in_quotes(fmt::format("-{}", text[0])),
                    "--help lists them");
      if (takes_value(*found[0]) && text.size() > 1) return accept(*found[0], text.substr(1));
      MUSTER_TRY(accept(*found[0], std::nullopt));
    }
    return {};
  }

  Result<> accept(const Option& option, std::optional<std::string_view> value) {
    if (std::ranges::count(table_.refused, option.form, &Option::form) > 0) {
      return fail(ErrorCode::kInvalid, fmt::format("muster can't honour --{}", option.name()),
                  "leave it out; docs/slurm.md lists what is missing, and any way round it");
    }
    if (!value && needs_value(option)) {
      if (rest_.empty())
        return fail(ErrorCode::kInvalid, fmt::format("option '--{}' requires an argument", option.name()));
      value = take();
    }
    const std::string_view name = meaning_of(option);
    const bool adds = option.form.ends_with('+') && given_.has(name);
    given_.set(name, fmt::format("{}{}", adds ? given_.text(name) + "," : "", value.value_or("")));
    return {};
  }

  const OptionTable& table_;
  std::span<const std::string> rest_;
  Given given_;
};

}  // namespace

const std::string& Given::text(std::string_view option) const {
  static const std::string kNothing;
  const auto found = values_.find(option);
  return found == values_.end() ? kNothing : found->second;
}

std::vector<std::string> Given::list(std::string_view option) const { return list_in(text(option)); }

Result<> Given::read_count(std::string_view option, std::optional<int>& into, int least) const {
  return read(option, into, [&](std::string_view text) -> Result<int> {
    const Result<std::int64_t> count = format::parse_integer(text, least, 10'000'000);
    MUSTER_TRY(count);
    return static_cast<int>(*count);
  });
}

std::unexpected<Error> Given::blame(std::string_view option, const Error& error) {
  return fail(error.code, fmt::format("--{}: {}", option, error.message), error.hint);
}

Result<Given> parse_options(const OptionTable& table, std::span<const std::string> arguments,
                            Operands operands) {
  return Parser(table, arguments).parse(operands);
}

Given options_in_environment(const OptionTable& table, std::string_view prefix) {
  Given given;
  for (const Option& option : table.honoured) {
    if (option.variable.empty()) continue;
    std::string value = os::variable(fmt::format("{}{}", prefix, option.variable).c_str());
    if (!value.empty() && (takes_value(option) || (value != "0" && value != "no")))
      given.set(meaning_of(option), std::move(value));
  }
  return given;
}

std::string options_text(const OptionTable& table) {
  const auto paragraph = [](std::span<const Option> options) {
    std::string text;
    std::size_t line_start = 0;
    for (const Option& option : options) {
      const std::string letter = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
      const std::string word =
          fmt::format("  {}--{}{}", letter, option.name(), needs_value(option) ? "=" : "");
      if (text.size() - line_start + word.size() > 78) line_start = (text += '\n').size();
      text += word;
    }
    return text + "\n";
  };
  std::string text = paragraph(table.honoured);
  if (!table.ignored.empty()) text += "It accepts and ignores:\n" + paragraph(table.ignored);
  if (!table.refused.empty()) text += "It refuses:\n" + paragraph(table.refused);
  return text;
}

std::vector<std::string> list_in(std::string_view text) {
  const std::vector<std::string_view> items = format::split(text, ',');
  return {items.begin(), items.end()};
}

std::vector<std::string_view> lines_in(std::string_view text, char separator) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = lines.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

bool same_word(std::string_view a, std::string_view b) {
  return format::lower_case(a) == format::lower_case(b);
}

}  // namespace muster::slurm
