#include "slurm/directives.h"

#include <fmt/core.h>

#include "format/units.h"
#include "model/text.h"
#include "slurm/job_options.h"

namespace muster::slurm {
namespace {

constexpr std::string_view kMark = "#SBATCH";

Result<Given> options_on(std::string_view line, const OptionTable& table) {
  const Result<std::vector<std::string>> words = split_words(line.substr(kMark.size()));
  MUSTER_TRY(words);
  Result<Given> given = parse_options(table, *words, Operands::kAnywhere);
  if (!given || given->words.empty()) return given;
  if (given->words[0] == "hetjob" || given->words[0] == "packjob")
    return fail(ErrorCode::kInvalid, "muster can't honour hetjob",
                "give the parts as `groups` in a job file");
  return fail(ErrorCode::kInvalid, in_quotes(given->words[0]) + " is no option",
              "put quotes around a value that has blanks");
}

std::optional<Error> as_foreign(std::string_view line, std::string_view source, int number) {
  const std::string_view mark = line.substr(0, line.find_first_of(" \t"));
  const bool has_option = format::trimmed(line.substr(mark.size())).starts_with('-');
  if (!has_option || (mark != "#PBS" && mark != "#BSUB" && mark != "#SLURM")) return std::nullopt;
  return Error{.code = ErrorCode::kInvalid,
               .message = fmt::format("{}:{}: muster can't honour {} lines", source, number, mark),
               .hint = "write them as #SBATCH lines, or give --ignore-pbs"};
}

}  // namespace

Result<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quote == 0 && letter == '#') break;
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == '\\' && quote != '\'' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) return fail(ErrorCode::kInvalid, fmt::format("a {} is not closed", quote));
  return words;
}

Result<Directives> read_directives(std::string_view script, std::string_view source) {
  const OptionTable table = sbatch_options();
  Directives found;
  int first_command = 0;
  for (int number = 0; const std::string_view line : lines_in(script)) {
    ++number;
    const std::string_view text = format::trimmed(line);
    if (!text.empty() && !text.starts_with('#') && first_command == 0) first_command = number;
    if (first_command == 0 && !found.foreign) found.foreign = as_foreign(line, source, number);
    if (!text.starts_with(kMark) ||
        (text.size() > kMark.size() && !std::string_view(" \t-").contains(text[kMark.size()])))
      continue;
    if (first_command != 0) {
      found.warnings.push_back(fmt::format(
          "{}:{}: this #SBATCH line and any after it count for nothing, since line {} is a command", source,
          number, first_command));
      break;
    }
    if (!line.starts_with(kMark)) {
      found.warnings.push_back(
          fmt::format("{}:{}: this #SBATCH line counts for nothing, since it is indented", source, number));
      continue;
    }
    Result<Given> given = options_on(line, table);
    if (!given)
      return fail(given.error().code, fmt::format("{}:{}: {}", source, number, given.error().message),
                  given.error().hint);
    add_defaults(*given, std::move(found.options));
    found.options = std::move(*given);
  }
  return found;
}

}  // namespace muster::slurm
