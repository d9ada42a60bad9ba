// Pipelines, and the schedules that submit them.
#include <fmt/core.h>

#include <thread>

#include "cli/commands.h"
#include "cli/job_request.h"
#include "cli/pipeline_text.h"
#include "cli/terminal.h"
#include "format/pipeline_file.h"
#include "model/text.h"
#include "os/time_zone.h"
#include "protocol/retry_key.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr std::string_view kSection = "Pipelines";

std::string path_of(std::string_view kind, const std::string& name) {
  return fmt::format("/v1/{}/{}", kind, net::url_encode(name));
}

// "nightly" for runs/nightly.yaml.
std::string name_after(const std::string& path) {
  const std::string file = path.substr(path.rfind('/') + 1);
  const std::string stem = file.substr(0, file.find('.'));
  return validate_name("pipeline", stem) ? stem : "pipeline";
}

// The server has the last word, but can't name the line. A machine that knows no zones leaves it to that.
Result<> check_time_zone(const format::Value& document, const std::string& path) {
  const format::Value* schedule = document.find("schedule");
  const format::Value* name = schedule == nullptr ? nullptr : schedule->find("time_zone");
  if (name == nullptr || name->text.empty()) return {};
  const Result<ZoneOffset> zone = os::find_time_zone(name->text);
  if (zone || !os::find_time_zone("Europe/Berlin")) return {};
  const Error& error = zone.error();
  return fail(error.code, fmt::format("{}:{}: schedule: {}", path, name->line, error.message), error.hint);
}

Result<format::PipelineFile> requested_pipeline(Client& client, const Invocation& invocation) {
  const std::string& path = invocation.words[0];
  const Result<format::Value> document = read_yaml(path, "a pipeline needs `jobs`");
  MUSTER_TRY(document);
  Environment overrides;
  if (const format::Value* given = invocation.flags.find("set")) {
    for (const format::Value& each : given->items) overrides[each.key] = each.text;
  }
  Result<format::PipelineFile> file = format::read_pipeline(*document, path, overrides);
  MUSTER_TRY(file);
  MUSTER_TRY(check_time_zone(*document, path));

  PipelineSpec& pipeline = file->pipeline;
  if (pipeline.name.empty()) pipeline.name = name_after(path);
  pipeline.env = inherited_environment();
  client::Shipper shipper(client);
  for (std::size_t at = 0; PipelineJob & job : pipeline.jobs) {
    const int line = file->lines[at++];
    if (const Result<> settled = settle_job(shipper, job.spec, {}); !settled) {
      const Error& error = settled.error();
      return fail(error.code,
                  fmt::format("{}:{}: job {}: {}", path, line, in_quotes(job.label()), error.message),
                  error.hint);
    }
  }
  return file;
}

Result<api::Pipeline> once_ended(Client& client, Result<api::Pipeline> pipeline) {
  for (Duration pause = 50ms; pipeline && !pipeline->end; pause = std::min<Duration>(pause * 5 / 4, 2s)) {
    std::this_thread::sleep_for(pause);
    pipeline = client.call<api::Pipeline>("GET", path_of("pipelines", to_text(pipeline->id)));
  }
  return pipeline;
}

Result<int> conclude(Client& client, const Invocation& invocation, Result<api::Pipeline> pipeline) {
  if (invocation.has("wait")) pipeline = once_ended(client, std::move(pipeline));
  MUSTER_TRY(pipeline);
  invocation.has("json") ? print_json(*pipeline) : print(pipeline_details(*pipeline, terminal_width()));
  return invocation.has("wait") && pipeline->state != JobState::kCompleted ? 1 : 0;
}

Result<int> submit(Client& client, const Invocation& invocation) {
  const Result<format::PipelineFile> file = requested_pipeline(client, invocation);
  MUSTER_TRY(file);
  Result<api::Pipeline> pipeline =
      client.call<api::Pipeline>("POST", "/v1/pipelines", client::body_of(file->pipeline),
                                 {{"Idempotency-Key", protocol::new_retry_key()}});
  MUSTER_TRY(pipeline);
  if (file->schedule) note("it runs once, now; `muster schedule apply` has it run by its schedule");
  if (invocation.has("wait") || invocation.has("json"))
    return conclude(client, invocation, std::move(pipeline));
  print(to_text(pipeline->id) + "\n");
  return 0;
}

Result<int> list(Client& client, const Invocation& invocation) {
  api::PipelineQuery query;
  MUSTER_TRY(invocation.apply_to(query));
  const Result<api::PipelineList> all =
      client.call<api::PipelineList>("GET", "/v1/pipelines" + client::query_of(query));
  MUSTER_TRY(all);
  if (invocation.has("json")) {
    print_json(all->pipelines);
  } else if (all->pipelines.empty()) {
    note(query.all ? "found no pipeline"
                   : "found no pipeline that waits or runs; --all adds those that have ended");
  } else {
    print(pipelines_table(all->pipelines, terminal_width()));
  }
  return 0;
}

Result<int> show(Client& client, const Invocation& invocation) {
  return conclude(client, invocation,
                  client.call<api::Pipeline>("GET", path_of("pipelines", invocation.words[0])));
}

Result<int> cancel(Client& client, const Invocation& invocation) {
  const Result<api::Pipeline> pipeline =
      client.call<api::Pipeline>("POST", path_of("pipelines", invocation.words[0]) + "/cancel");
  MUSTER_TRY(pipeline);
  if (invocation.has("json")) print_json(*pipeline);
  return 0;
}

Result<int> rerun(Client& client, const Invocation& invocation) {
  return conclude(client, invocation,
                  client.call<api::Pipeline>("POST", path_of("pipelines", invocation.words[0]) + "/rerun"));
}

Result<int> print_schedule(const Invocation& invocation, const Result<api::Schedule>& schedule) {
  MUSTER_TRY(schedule);
  invocation.has("json") ? print_json(*schedule) : print(schedules_table({&*schedule, 1}, terminal_width()));
  return 0;
}

Result<int> apply_schedule(Client& client, const Invocation& invocation) {
  Result<format::PipelineFile> file = requested_pipeline(client, invocation);
  MUSTER_TRY(file);
  if (!file->schedule)
    return fail(ErrorCode::kInvalid, in_quotes(invocation.words[0]) + " has no schedule",
                "add one like schedule: {cron: '30 2 * * *', time_zone: Europe/Berlin}");
  const api::ScheduleRequest request{.schedule = *file->schedule, .pipeline = std::move(file->pipeline)};
  return print_schedule(invocation,
                        client.call<api::Schedule>("POST", "/v1/schedules", client::body_of(request)));
}

Result<int> list_schedules(Client& client, const Invocation& invocation) {
  const Result<api::ScheduleList> all = client.call<api::ScheduleList>("GET", "/v1/schedules");
  MUSTER_TRY(all);
  if (invocation.has("json")) {
    print_json(all->schedules);
  } else {
    all->schedules.empty() ? note("found no schedule; `muster schedule apply` makes one")
                           : print(schedules_table(all->schedules, terminal_width()));
  }
  return 0;
}

template <bool Paused>
Result<int> set_paused(Client& client, const Invocation& invocation) {
  return print_schedule(
      invocation, client.call<api::Schedule>(
                      "POST", path_of("schedules", invocation.words[0]) + (Paused ? "/pause" : "/resume")));
}

Result<int> delete_schedule(Client& client, const Invocation& invocation) {
  const Result<api::Schedule> schedule =
      client.call<api::Schedule>("DELETE", path_of("schedules", invocation.words[0]));
  MUSTER_TRY(schedule);
  if (invocation.has("json")) print_json(*schedule);
  return 0;
}

}  // namespace

std::vector<Command> pipeline_commands() {
  constexpr Flag kSet{.name = "set",
                      .value = "NAME=VALUE",
                      .help = "Give a parameter this value; may be repeated",
                      .shape = format::Type::Shape::kMap};
  constexpr Flag kWait{.name = "wait", .help = "Until it has ended; exit with 1 unless it has completed"};
  const auto about_one = [](std::string_view name, std::string_view usage, std::string_view summary,
                            std::string_view example, Result<int> (*run)(const Invocation&),
                            std::vector<Flag> flags = {}) {
    flags.insert(flags.end(), {kJsonFlag, kServerFlag});
    return Command{.name = name,
                   .section = kSection,
                   .summary = summary,
                   .words = Words::kOne,
                   .usage = usage,
                   .flags = std::move(flags),
                   .examples = {example},
                   .run = run};
  };
  return {
      about_one("pipeline submit", "FILE", "Submit all jobs of a pipeline, and print its id",
                "muster pipeline submit tune.yaml --set epochs=3", with_client<submit>, {kSet, kWait}),
      {.name = "pipeline list",
       .section = kSection,
       .summary = "List pipelines",
       .flags = flags_for(record_of(format::Tag<api::PipelineQuery>{}),
                          {{.name = "all", .letter = 'a'}, {.name = "limit", .value = "N"}},
                          {kJsonFlag, kServerFlag}),
       .examples = {"muster pipeline list --all"},
       .run = with_client<list>},
      about_one("pipeline show", "ID", "Draw a pipeline, with the state of its jobs",
                "muster pipeline show 12", with_client<show>, {kWait}),
      about_one("pipeline cancel", "ID", "Cancel all its jobs", "muster pipeline cancel 12",
                with_client<cancel>),
      about_one("pipeline rerun", "ID", "Run again what failed, and what follows from that",
                "muster pipeline rerun 12 --wait", with_client<rerun>, {kWait}),
      about_one("schedule apply", "FILE", "Have a pipeline submitted by its cron line",
                "muster schedule apply nightly.yaml", with_client<apply_schedule>, {kSet}),
      {.name = "schedule list",
       .section = kSection,
       .summary = "List schedules, with their next and last runs",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster schedule list"},
       .run = with_client<list_schedules>},
      about_one("schedule pause", "NAME", "Start no more of its runs for now",
                "muster schedule pause nightly", with_client<set_paused<true>>),
      about_one("schedule resume", "NAME", "Let it go on", "muster schedule resume nightly",
                with_client<set_paused<false>>),
      about_one("schedule delete", "NAME", "Delete a schedule", "muster schedule delete nightly",
                with_client<delete_schedule>),
  };
}

}  // namespace muster::cli
