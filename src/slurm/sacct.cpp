#include <algorithm>

#include "format/units.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/users.h"
#include "slurm/job_filter.h"
#include "slurm/sacct_fields.h"
#include "slurm/tool.h"

namespace muster::slurm {
namespace {

// clang-format off
OptionTable sacct_options() {
  return {.honoured = {
              {"accounts+", 'A', "", "account"}, {"allocations", 'X'}, {"allusers", 'a'}, {"array"}, {"brief", 'b'},
              {"delimiter="}, {"duplicates", 'D'}, {"endtime=", 'E'}, {"format+", 'o'}, {"fields+", 0, "", "format"},
              {"helpformat", 'e'}, {"jobs+", 'j'}, {"long", 'l'}, {"name+"}, {"nodelist=", 'N'}, {"noheader", 'n'},
              {"parsable", 'p'}, {"parsable2", 'P'}, {"partition+", 'r'}, {"qos+", 'q'}, {"starttime=", 'S'},
              {"state+", 's', "", "states"}, {"user+", 'u'}, {"uid+", 0, "", "user"}, {"wckeys+", 'W', "", "wckey"},
              {"noconvert"}, {"units="}},
          .ignored = {{"allclusters", 'L'}, {"clusters=", 'M'}, {"federation"}, {"local"}, {"verbose", 'v'}},
          .refused = {{"batch-script", 'B'}, {"env-vars"}, {"gid=", 'g'}, {"json?"}, {"ncpus=", 'I'},
                      {"nnodes=", 'i'}, {"truncate", 'T'}, {"yaml?"}}};
}
// clang-format on

std::string format_of(const Given& given) {
  if (given.has("format")) return given.text("format");
  if (given.has("brief")) return "JobID,State,ExitCode";
  if (given.has("long"))
    return "JobID,JobIDRaw,JobName,Partition,MaxRSS,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,"
           "ReqTRES,AllocTRES";
  const std::string chosen = os::variable("SACCT_FORMAT");
  return chosen.empty() ? "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode" : chosen;
}

struct Window {
  Instant start;
  Instant end = Instant::max();

  [[nodiscard]] bool overlaps(const JobRow& row) const {
    const bool is_over = has_ended(row) && row.end != JobRow::kNone && Instant{Duration{row.end}} < start;
    return !is_over && Instant{Duration{row.submit}} <= end;
  }
};

// Without a start: all time for jobs that are named, else now for a state, else today.
Result<Window> window_of(const Given& given) {
  const Instant now = os::now();
  const auto moment = [&](std::string_view text) { return parse_moment(text, now, Leaning::kPast); };
  Window window;
  if (!given.has("jobs")) window.start = given.has("states") ? now : moment("today").value();
  MUSTER_TRY(given.read("starttime", window.start, moment));
  MUSTER_TRY(given.read("endtime", window.end, moment));
  if (window.end < window.start)
    return fail(ErrorCode::kInvalid, "the start time is after the end time", "give both, with -S and -E");
  return window;
}

// Zero if each size is to have its own.
Result<char> unit_of(const Given& given) {
  const std::string letter = format::lower_case(given.text("units"));
  if (!given.has("units")) return given.has("noconvert") ? 'M' : '\0';
  const std::size_t at = std::string_view("kmgtp").find(letter);
  if (letter.size() != 1 || at == std::string_view::npos)
    return fail(ErrorCode::kInvalid, "--units may be K, M, G, T or P");
  return std::string_view("KMGTP")[at];
}

using StepStatuses = std::map<std::int64_t, decltype(AccountedRow::worst_step)>;

// By job. A job's row comes before its steps', so they take a listing of their own, if anyone asks.
Result<StepStatuses> worst_steps(Tool& tool, const Given& given, api::RowQuery query) {
  StepStatuses worst;
  const std::string format = format::lower_case(format_of(given));
  if (!format.contains("derived") && format != "all") return worst;
  query.steps = true;
  MUSTER_TRY(tool.each_row(std::move(query), [&](const JobRow& row) {
    if (row.step != JobRow::kNone) worst[row.id] = std::max(worst[row.id], {row.exit_code, row.signal});
  }));
  return worst;
}

Result<> list(Tool& tool, const Given& given, const JobFilter& filter, const Printer<AccountedRow>& printer) {
  const Result<Window> window = window_of(given);
  MUSTER_TRY(window);
  const Result<api::Site> site = tool.site();
  MUSTER_TRY(site);
  const Result<char> unit = unit_of(given);
  MUSTER_TRY(unit);
  api::RowQuery query = filter.query();
  query.ended_since = window->start;
  query.attempts = given.has("duplicates");
  query.steps = !given.has("allocations");
  if (query.jobs.empty() && query.users.empty() && !given.has("allusers") && !os::is_root())
    query.users = {site->user};

  const Result<StepStatuses> worst = worst_steps(tool, given, query);
  MUSTER_TRY(worst);

  if (!given.has("noheader")) printer.add_titles(tool.out());
  const auto print = [&](const JobRow& row) {
    if (row.step == JobRow::kNone || is_among(row, filter.named()))
      printer.add(tool.out(), {row, site->slurm.cluster, *unit,
                               worst->contains(row.id) ? worst->at(row.id) : StepStatuses::mapped_type{}});
  };
  bool job_is_shown = false;
  return tool.each_row(query, [&](JobRow row) {
    row.stopping = 0;
    if (row.step == JobRow::kNone) job_is_shown = window->overlaps(row) && filter.passes(row);
    if (!job_is_shown) return;
    given.has("array") ? each_element(row, print) : print(row);
    if (query.steps && has_batch_step(row)) print(batch_step_of(row, first_node_of(row)));
  });
}

}  // namespace

Result<int> sacct(Tool& tool) {
  const Result<std::optional<Given>> parsed = tool.parse(sacct_options());
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  const Given& given = **parsed;
  if (!given.words.empty())
    return fail(ErrorCode::kInvalid, "Unknown argument: " + given.words.front(), "name jobs with -j");
  if (given.has("helpformat")) {
    for (const Field<AccountedRow>& field : sacct_fields())
      tool.out().append(field.named.name).push_back('\n');
    return 0;
  }
  const Result<Printer<AccountedRow>> printer = Printer<AccountedRow>::make(
      sacct_fields(), format_of(given), FormatKind::kAccounting, LineStyle::for_accounting(given));
  MUSTER_TRY(printer);
  Result<std::vector<StepName>> named = parse_job_list(given.text("jobs"));
  MUSTER_TRY(named);
  const Result<JobFilter> filter = JobFilter::read(given, std::move(*named));
  MUSTER_TRY(filter);
  MUSTER_TRY(list(tool, given, *filter, *printer));
  return 0;
}

}  // namespace muster::slurm
