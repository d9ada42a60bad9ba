#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>

#include "cli/command.h"
#include "model/text.h"
#include "os/process.h"

namespace muster::cli {
namespace {

using Kind = format::Value::Kind;
using Shape = format::Type::Shape;

constexpr Flag kHelp{.name = "help", .letter = 'h'};
constexpr int kWord =
    1;  // What getopt_long returns for a word that is no flag, when asked to keep the order.
constexpr int kLongFlag = 2;

// A command's flags, as getopt_long wants them.
struct Syntax {
  explicit Syntax(const Command& command) : flags(command.flags) {
    flags.push_back(kHelp);
    names.reserve(flags.size());
    for (const Flag& flag : flags) {
      names.push_back(format::flag_name(flag.name));
      const bool has_value = !flag.value.empty();
      options.push_back(
          {names.back().c_str() + 2, has_value ? required_argument : no_argument, nullptr, kLongFlag});
      if (flag.letter != 0) letters += fmt::format("{}{}", flag.letter, has_value ? ":" : "");
    }
    options.push_back({});
  }

  std::vector<Flag> flags;
  std::vector<std::string> names;
  std::vector<option> options;
  std::string letters = "-:";
};

format::Value& member_of(format::Value& map, std::string_view key) {
  const auto found = std::ranges::find(map.items, key, &format::Value::key);
  return found != map.items.end()
             ? *found
             : map.items.emplace_back(format::Value{.kind = Kind::kScalar, .key = std::string(key)});
}

// Given again, a flag adds to a list or a map, and replaces anything else.
Result<> set(format::Value& flags, const Flag& flag, std::string_view given) {
  format::Value& value = member_of(flags, flag.name);
  if (flag.shape == Shape::kMap) {
    const std::size_t equals = given.find('=');
    if (equals == std::string_view::npos) {
      return fail(ErrorCode::kInvalid,
                  fmt::format("{}: {} has no value", format::flag_name(flag.name), in_quotes(given)),
                  "write it like NAME=VALUE");
    }
    value.kind = Kind::kMap;
    member_of(value, given.substr(0, equals)).text = given.substr(equals + 1);
  } else if (flag.shape == Shape::kList && !value.text.empty()) {
    value.text += fmt::format(",{}", given);
  } else {
    value.text = given;
  }
  return {};
}

// `typed` is the argument at which getopt_long began, and `code` what it returned.
Result<const Flag*> identify(const Syntax& syntax, std::string_view typed, int code) {
  const bool is_long = typed.starts_with("--");
  const char letter = static_cast<char>(code == '?' || code == ':' ? optopt : code);
  const std::string name =
      is_long ? std::string(typed.substr(0, typed.find('='))) : fmt::format("-{}", letter);
  // By its whole name: an abbreviation that worked today would break when a flag is added.
  const auto index = is_long ? std::ranges::find(syntax.names, name) - syntax.names.begin()
                             : std::ranges::find(syntax.flags, letter, &Flag::letter) - syntax.flags.begin();
  if (index == std::ssize(syntax.flags)) {
    const std::string meant = is_long ? name : fmt::format("-{}", typed);
    return fail(ErrorCode::kInvalid, "unknown flag " + in_quotes(is_long ? name : typed),
                suggest(meant, syntax.names));
  }
  const Flag& flag = syntax.flags[index];
  if (code == ':') return fail(ErrorCode::kInvalid, fmt::format("{} needs a value: {}", name, flag.value));
  if (code == '?') return fail(ErrorCode::kInvalid, fmt::format("{} takes no value", name));
  return &flag;
}

Result<> check_words(const Command& command, const std::vector<std::string>& words) {
  const std::string usage = fmt::format("usage: muster {} [FLAGS] {}", command.name, command.usage);
  const bool needs_one = command.words == Words::kOne || command.words == Words::kOneOrMore;
  if (needs_one && words.empty())
    return fail(ErrorCode::kInvalid, fmt::format("{} is missing", command.usage), usage);
  const bool takes_many =
      command.words == Words::kOneOrMore || command.words == Words::kAny || command.words == Words::kProgram;
  const std::size_t most = command.words == Words::kNone ? 0 : 1;
  if (takes_many || words.size() <= most) return {};
  return fail(ErrorCode::kInvalid, "unexpected " + in_quotes(words[most]), usage);
}

}  // namespace

std::vector<Flag> flags_for(const format::Record& record, std::initializer_list<Flag> chosen,
                            std::initializer_list<Flag> others) {
  std::vector<Flag> flags(chosen);
  for (Flag& flag : flags) {
    const auto field = std::ranges::find(record.fields, flag.name, &format::Field::name);
    invariant(field != record.fields.end(), "the flag is a field of the record");
    if (flag.help.empty()) flag.help = field->help;
    flag.shape = field->type->shape;
  }
  flags.insert(flags.end(), others);
  return flags;
}

std::string Invocation::text(std::string_view flag) const {
  const format::Value* given = flags.find(flag);
  return given == nullptr ? "" : given->text;
}

format::Value Invocation::fields_of(const format::Record& record,
                                    std::initializer_list<std::string_view> except) const {
  format::Value fields = flags;
  std::erase_if(fields.items, [&](const format::Value& flag) {
    return std::ranges::count(record.fields, flag.key, &format::Field::name) == 0 ||
           std::ranges::count(except, flag.key) > 0;
  });
  return fields;
}

Result<Invocation> parse(const Command& command, std::span<const std::string> arguments) {
  const Syntax syntax(command);
  std::vector<std::string> all{"muster"};
  all.insert(all.end(), arguments.begin(), arguments.end());
  const std::vector<char*> argv = os::c_strings(all);

  Invocation invocation;
  optind = 0;  // Starts getopt_long afresh.
  while (invocation.words.empty() || command.words != Words::kProgram) {
    const int at = std::max(optind, 1);
    const int code = ::getopt_long(static_cast<int>(all.size()), argv.data(), syntax.letters.c_str(),
                                   syntax.options.data(), nullptr);
    if (code == -1) break;
    if (code == kWord) {
      invocation.words.emplace_back(optarg);
      continue;
    }
    const Result<const Flag*> flag = identify(syntax, all[at], code);
    MUSTER_TRY(flag);
    MUSTER_TRY(set(invocation.flags, **flag, (*flag)->value.empty() ? "true" : optarg));
  }
  invocation.words.insert(invocation.words.end(), all.begin() + optind, all.end());
  if (!invocation.has("help")) MUSTER_TRY(check_words(command, invocation.words));
  return invocation;
}

}  // namespace muster::cli
