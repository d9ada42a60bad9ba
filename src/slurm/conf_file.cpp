#include "slurm/conf_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/units.h"
#include "format/value.h"
#include "model/text.h"
#include "os/files.h"
#include "slurm/options.h"

namespace muster::slurm {
namespace {

constexpr int kDeepestInclude = 8;

struct TextLine {
  std::string text;
  std::string where;
};

// Without comments and empty lines, and joined where one ends in a backslash.
Result<std::vector<TextLine>> lines_of(const std::string& path) {
  const Result<std::string> saved = os::read_file(path);
  MUSTER_TRY(saved);
  const std::string text = format::plain_text(*saved);
  if (text.contains('\0'))
    return fail(ErrorCode::kInvalid, in_quotes(path) + " is not text", "save it as UTF-8");
  std::vector<TextLine> lines;
  bool goes_on = false;
  for (int number = 0; const std::string_view whole : lines_in(text)) {
    std::string_view line = format::trimmed(whole.substr(0, whole.find('#')));
    ++number;
    if (!std::exchange(goes_on, line.ends_with('\\')))
      lines.push_back({.where = fmt::format("{}:{}", path, number)});
    lines.back().text += line.substr(0, line.size() - (goes_on ? 1 : 0));
  }
  std::erase_if(lines, [](const TextLine& line) { return line.text.empty(); });
  return lines;
}

// Cut at the separators, except in quotes, and except where no = follows, as in a time's colons.
Result<ConfLine> settings_in(const TextLine& line, std::string_view separators) {
  std::vector<std::string> pieces(1);
  char quote = 0;
  for (const char letter : line.text) {
    if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && separators.contains(letter)) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  ConfLine parsed;
  for (const std::string& piece : pieces) {
    const std::size_t equals = piece.find('=');
    const bool is_more_value =
        !parsed.settings.empty() &&
        (equals == std::string::npos || parsed.settings.back().value.ends_with("gres/gpu"));
    if (is_more_value && !piece.empty()) {
      parsed.settings.back().value += separators.front() + piece;
    } else if (equals != std::string::npos && equals > 0) {
      parsed.settings.push_back(
          {.key = piece.substr(0, equals), .value = piece.substr(equals + 1), .where = line.where});
    } else if (!piece.empty()) {
      return fail(ErrorCode::kInvalid, fmt::format("{}: {} is not KEY=VALUE", line.where, in_quotes(piece)));
    }
  }
  if (parsed.settings.empty()) return fail(ErrorCode::kInvalid, line.where + ": it has no KEY=VALUE");
  return parsed;
}

std::string without_blanks_at_equals(std::string_view text) {
  std::string tight;
  for (const char letter : text) {
    if (letter == '=') tight.erase(tight.find_last_not_of(" \t") + 1);
    tight += letter;
    if (tight.ends_with("= ") && std::ranges::count(text, '=') == 1) tight.pop_back();
  }
  return tight;
}

Result<> add_conf(const std::string& path, int depth, std::vector<ConfLine>& all) {
  Result<std::vector<TextLine>> lines = lines_of(path);
  MUSTER_TRY(lines);
  for (TextLine& line : *lines) {
    if (same_word(line.text.substr(0, 8), "include ")) {
      if (depth == kDeepestInclude)
        return fail(ErrorCode::kInvalid, line.where + ": the files include each other without end");
      const std::string other(format::trimmed(std::string_view(line.text).substr(8)));
      MUSTER_TRY(
          add_conf(other.starts_with('/') ? other : os::parent_of(path) + "/" + other, depth + 1, all));
      continue;
    }
    line.text = without_blanks_at_equals(line.text);
    Result<ConfLine> parsed = settings_in(line, " \t");
    MUSTER_TRY(parsed);
    all.push_back(std::move(*parsed));
  }
  return {};
}

}  // namespace

bool ConfLine::is(std::string_view key) const { return same_word(settings.front().key, key); }

std::optional<std::string> ConfLine::take(std::string_view key) {
  std::optional<std::string> value;
  for (Setting& setting : settings) {
    if (!same_word(setting.key, key)) continue;
    setting.is_taken = true;
    value = setting.value;
  }
  return value;
}

void ConfLine::fall_back_on(const ConfLine& defaults) {
  for (const Setting& usual : defaults.settings) {
    if (std::ranges::none_of(settings, [&](const Setting& own) { return same_word(own.key, usual.key); }))
      settings.push_back(usual);
  }
}

std::unexpected<Error> ConfLine::blame(const Error& error) const {
  return fail(error.code, settings.front().where + ": " + error.message, error.hint);
}

Result<std::vector<ConfLine>> read_conf(const std::string& path) {
  std::vector<ConfLine> all;
  MUSTER_TRY(add_conf(path, 0, all));
  return all;
}

Result<std::vector<ConfLine>> read_dump(const std::string& path) {
  Result<std::vector<TextLine>> lines = lines_of(path);
  MUSTER_TRY(lines);
  std::vector<ConfLine> all;
  for (TextLine& line : *lines) {
    if (const std::size_t dash = line.text.find(" - "); dash != std::string::npos)
      line.text = fmt::format("{}={}", line.text.substr(0, dash), line.text.substr(dash + 3));
    Result<ConfLine> parsed = settings_in(line, ":");
    MUSTER_TRY(parsed);
    all.push_back(std::move(*parsed));
  }
  return all;
}

}  // namespace muster::slurm
