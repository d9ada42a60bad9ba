#include <algorithm>
#include <array>
#include <bit>
#include <thread>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "slurm/job_filter.h"
#include "slurm/job_options.h"
#include "slurm/squeue_fields.h"
#include "slurm/tool.h"

namespace muster::slurm {
namespace {

// clang-format off
OptionTable squeue_options() {
  return {.honoured = {
              {"account+", 'A', "ACCOUNT"}, {"array", 'r', "ARRAY"}, {"format=", 'o', "FORMAT"},
              {"Format=", 'O', "FORMAT2"}, {"iterate=", 'i'}, {"jobs?", 'j'}, {"long", 'l'}, {"me"},
              {"name+", 'n', "NAMES"}, {"nodelist=", 'w'}, {"nodes=", 0, "", "nodelist"}, {"noheader", 'h'},
              {"partition+", 'p', "PARTITION"}, {"qos+", 'q', "QOS"}, {"reservation=", 'R'},
              {"sort=", 'S', "SORT"}, {"start"}, {"states+", 't', "STATES"}, {"steps?", 's'},
              {"user+", 'u', "USERS"}, {"users+", 0, "", "user"}},
          .ignored = {{"all", 'a'}, {"array-unique"}, {"clusters=", 'M'}, {"federation"}, {"hide"}, {"local"},
                      {"noconvert"}, {"priority", 'P'}, {"sibling"}, {"verbose", 'v'}},
          .refused = {{"json?"}, {"licenses=", 'L'}, {"yaml?"}}};
}
// clang-format on

Result<Printer<JobRow>> printer_for(const Given& given) {
  if (given.has("Format"))
    return Printer<JobRow>::make(squeue_fields(), given.text("Format"), FormatKind::kNames);
  std::string_view format = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
  if (given.has("long")) format = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
  if (given.has("start")) format = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  if (given.has("steps")) format = "%.15i %.8j %.9P %.8u %.9M %N";
  return Printer<JobRow>::make(given.has("steps") ? squeue_step_fields() : squeue_fields(),
                               given.has("format") ? given.text("format") : format, FormatKind::kLetters);
}

// Makes for each row a text whose order is the one that was asked for.
class Sorter {
 public:
  static Result<Sorter> read(std::string_view text) {
    Sorter sorter;
    bool descending = false;
    for (const char letter : text) {
      if (std::string_view("+-,").contains(letter)) {
        descending = letter == '-';
        continue;
      }
      const auto field =
          std::ranges::find(squeue_fields(), letter, [](const auto& each) { return each.named.letter; });
      if (field == squeue_fields().end())
        return fail(ErrorCode::kInvalid, "Invalid sort specification: " + std::string(1, letter));
      sorter.keys_.push_back({.field = &*field, .descending = std::exchange(descending, false)});
    }
    return sorter;
  }

  void add_key(std::string& out, const JobRow& row) const {
    for (const auto& [field, descending] : keys_) {
      const std::size_t start = out.size();
      add_value(out, *field, row);
      for (std::size_t at = start; descending && at < out.size(); ++at) out[at] = static_cast<char>(~out[at]);
    }
  }

 private:
  struct Key {
    const Field<JobRow>* field = nullptr;
    bool descending = false;
  };

  static void add_number(std::string& out, std::int64_t number) {
    const auto bytes =
        std::bit_cast<std::array<char, 8>>(std::byteswap(static_cast<std::uint64_t>(number) ^ (1ULL << 63U)));
    out.append(bytes.data(), bytes.size());
  }

  static void add_value(std::string& out, const Field<JobRow>& field, const JobRow& row) {
    const std::int64_t limit = row.limit == JobRow::kNone ? INT64_MAX : row.limit;
    switch (field.named.letter) {
      case 'i':
        add_number(out, row.array == JobRow::kNone ? row.id : row.array);
        add_number(out, row.indices.empty() ? row.index : INT64_MAX);
        add_number(out, row.step == kBatchStep ? INT64_MAX : row.step);
        break;
      case 'p':
      case 'Q': add_number(out, is_held(row) ? INT64_MIN : row.priority); break;
      case 'l': add_number(out, limit); break;
      case 'L': add_number(out, limit - run_time_of(row).count()); break;
      case 'M': add_number(out, run_time_of(row).count()); break;
      case 'm': add_number(out, row.memory / row.nodes); break;
      default:
        const std::string text = field.text(row);
        if (std::string_view("AcCDFGUy").contains(field.named.letter))
          add_number(out, format::parse_integer(text, INT64_MIN, INT64_MAX).value_or(0));
        out.append(text).push_back('\0');
    }
  }

  std::vector<Key> keys_;
};

// Lines and their keys in two long strings, since there may be a million.
class Lines {
 public:
  void add(const JobRow& row, const Printer<JobRow>& printer, const Sorter& sorter) {
    printer.add(lines_, row);
    sorter.add_key(keys_, row);
    ends_.push_back({.line = lines_.size(), .key = keys_.size()});
  }

  void write(std::string& out) const {
    std::vector<std::pair<std::string_view, std::size_t>> order;
    order.reserve(ends_.size());
    for (std::size_t at = 0; at + 1 < ends_.size(); ++at)
      order.emplace_back(std::string_view(keys_).substr(ends_[at].key, ends_[at + 1].key - ends_[at].key),
                         at);
    if (!std::ranges::is_sorted(order)) std::ranges::sort(order);
    out.reserve(out.size() + lines_.size());
    for (const auto& [key, at] : order)
      out.append(lines_, ends_[at].line, ends_[at + 1].line - ends_[at].line);
  }

 private:
  struct Ends {
    std::size_t line = 0;
    std::size_t key = 0;
  };
  std::string lines_;
  std::string keys_;
  std::vector<Ends> ends_{1};
};

Result<> list(Tool& tool, const Given& given, const JobFilter& filter) {
  const Result<Printer<JobRow>> printer = printer_for(given);
  MUSTER_TRY(printer);
  const Result<Sorter> sorter =
      Sorter::read(or_else(given.text("sort"), given.has("steps") ? "P,i" : "P,t,-p"));
  MUSTER_TRY(sorter);
  const auto is_live = [](std::string_view state) {
    return state == "PENDING" || state == "RUNNING" || state == "COMPLETING" || state == "SUSPENDED";
  };
  api::RowQuery query = filter.query();
  query.steps = given.has("steps");
  if (given.has("states") && (filter.states().empty() || !std::ranges::all_of(filter.states(), is_live)))
    query.ended_since = os::now() - kShownAfterEnd;
  const std::int64_t oldest = query.ended_since.value_or(Instant::max()).time_since_epoch().count();

  Lines lines;
  bool is_any_known = false;
  const auto add = [&](const JobRow& row) { lines.add(row, *printer, *sorter); };
  const bool expands = given.has("array");
  MUSTER_TRY(tool.each_row(query, [&](const JobRow& row) {
    is_any_known = true;
    const bool is_gone =
        has_ended(row) && (!query.ended_since || (row.end != JobRow::kNone && row.end < oldest));
    if (is_gone || !filter.passes(row)) return;
    if (!query.steps) {
      expands ? each_element(row, add) : add(row);
      return;
    }
    const std::string first_node = first_node_of(row);
    const JobRow step = has_batch_step(row) ? batch_step_of(row, first_node) : row;
    if (step.step != JobRow::kNone && is_among(step, filter.named())) add(step);
  }));
  if (!is_any_known && query.jobs.size() == 1 && !filter.chooses_any())
    return fail(ErrorCode::kNotFound, "Invalid job id specified");
  if (!given.has("noheader")) printer->add_titles(tool.out());
  lines.write(tool.out());
  return {};
}

}  // namespace

Result<int> squeue(Tool& tool) {
  const OptionTable table = squeue_options();
  Result<std::optional<Given>> parsed = tool.parse(table);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  Given defaults = options_in_environment(table, "SQUEUE_");
  if (given.has("format") || given.has("long")) defaults.erase("Format");
  if (given.has("long")) defaults.erase("format");
  if (given.has("start")) defaults.set("states", "PD");
  given.fall_back_on(defaults);
  if (!given.words.empty() && !given.has("jobs") && !given.has("steps"))
    return fail(ErrorCode::kInvalid, "Unrecognized option: " + given.words.front(), "name jobs with -j");

  Result<std::vector<StepName>> named =
      parse_job_list(given.text("jobs") + "," + given.text("steps") + "," + joined(given.words, ","));
  MUSTER_TRY(named);
  const Result<JobFilter> filter = JobFilter::read(given, std::move(*named));
  MUSTER_TRY(filter);
  std::optional<int> every;
  MUSTER_TRY(given.read_count("iterate", every));
  while (true) {
    if ((every || given.has("long")) && !given.has("noheader")) tool.out() += date_line(os::now());
    MUSTER_TRY(list(tool, given, *filter));
    if (!every) return 0;
    tool.out() += '\n';
    if (!tool.flush()) return 1;
    std::this_thread::sleep_for(1s * *every);
  }
}

}  // namespace muster::slurm
