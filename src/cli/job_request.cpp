#include "cli/job_request.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "client/submitter.h"
#include "format/dates.h"
#include "format/records.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::cli {
namespace {

constexpr std::array kSetByMuster{"CUDA_VISIBLE_DEVICES", "MASTER_ADDR", "MASTER_PORT"};

Result<std::string> read_input(const std::string& path) {
  return os::read_file(path == "-" ? "/dev/stdin" : path);
}

void expand_home(std::string& path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, os::variable("HOME"));
}

Result<> make_absolute(std::string& path) {
  Result<std::string> whole = os::absolute_path(path);
  MUSTER_TRY(whole);
  path = std::move(*whole);
  return {};
}

// What the command line says to run replaces what the file says.
Result<> apply_program(const Invocation& invocation, JobSpec& spec) {
  const std::vector<std::string>& words = invocation.words;
  if (words.empty() && !invocation.has("script")) return {};
  if (spec.groups.size() > 1)
    return fail(ErrorCode::kInvalid, "the job has `groups`, so its commands belong in each of them");
  if (!invocation.has("script") && words.size() == 1 &&
      (words[0].ends_with(".yaml") || words[0].ends_with(".yml"))) {
    return fail(ErrorCode::kInvalid, in_quotes(words[0]) + " looks like a job file, not a program",
                "put -f before it");
  }
  TaskGroup& group = spec.groups.empty() ? spec.groups.emplace_back() : spec.groups.front();
  group.command.words = words;
  group.script.clear();
  group.arguments.clear();
  if (!invocation.has("script")) return {};

  std::swap(group.command.words, group.arguments);

  const std::string path = invocation.text("script");
  const Result<std::string> text = read_input(path);
  MUSTER_TRY(text);
  group.script = format::plain_text(*text);
  if (group.script.empty())
    return fail(ErrorCode::kInvalid, fmt::format("the script {} is empty", in_quotes(path)));
  if (spec.name.empty() && path != "-") spec.name = path.substr(path.rfind('/') + 1);
  return {};
}

}  // namespace

std::vector<Flag> job_flags() {
  std::vector<Flag> flags = flags_for(
      record_of(format::Tag<JobSpec>{}),
      {{.name = "gpus", .value = "N", .letter = 'g'},
       {.name = "gpu_type", .value = "MODEL,..."},
       {.name = "gpu_memory", .value = "SIZE"},
       {.name = "mig", .value = "PROFILE"},
       {.name = "nodes", .value = "N", .letter = 'N'},
       {.name = "min_nodes", .value = "N"},
       {.name = "node_step", .value = "N"},
       {.name = "resize_cooldown", .value = "DURATION"},
       {.name = "cpus", .value = "N", .letter = 'c'},
       {.name = "memory", .value = "SIZE", .letter = 'm'},
       {.name = "time", .value = "DURATION", .letter = 't'},
       {.name = "name", .value = "NAME"},
       {.name = "queue", .value = "QUEUE", .letter = 'q'},
       {.name = "priority", .value = "N", .letter = 'p'},
       {.name = "node_set", .value = "NAME"},
       {.name = "within", .value = "LEVEL"},
       {.name = "segment", .value = "N"},
       {.name = "spread", .value = "LEVEL"},
       {.name = "prefer_gpu_type", .value = "MODEL,..."},
       {.name = "mix_gpu_types"},
       {.name = "min_gpu_memory", .value = "SIZE"},
       {.name = "require", .value = "KEY=VALUE"},
       {.name = "prefer", .value = "KEY=VALUE"},
       {.name = "tolerate", .value = "TAINT,..."},
       {.name = "on_nodes", .value = "NODES"},
       {.name = "exclude_nodes", .value = "NODES"},
       {.name = "exclusive"},
       {.name = "near", .value = "JOB"},
       {.name = "apart_from", .value = "JOB"},
       {.name = "affinity_level", .value = "LEVEL"},
       {.name = "resources", .value = "NAME=AMOUNT"},
       {.name = "checkpoint", .value = "DURATION"},
       {.name = "checkpoint_signal", .value = "SIGNAL"},
       {.name = "checkpoint_dir", .value = "DIR"},
       {.name = "max_silence", .value = "DURATION"},
       {.name = "max_idle", .value = "DURATION"},
       {.name = "on_stall", .value = "ACTION"},
       {.name = "preemptible", .value = "BOOL"},
       {.name = "interactive"},
       {.name = "max_wait", .value = "DURATION"},
       {.name = "deadline", .value = "DURATION"},
       {.name = "optimize", .value = "WHAT"},
       {.name = "spot"},
       {.name = "after", .value = "JOB,..."},
       {.name = "depends", .value = "WHAT:JOB,..."},
       {.name = "depends_on_any"},
       {.name = "keep_if_unmet"},
       {.name = "begin", .value = "TIME"},
       {.name = "within_for", .value = "DURATION"},
       {.name = "runs_on", .value = "WHICH"},
       {.name = "run_once"},
       {.name = "project", .value = "NAME"},
       {.name = "comment", .value = "TEXT"},
       {.name = "notes", .value = "NAME=TEXT"},
       {.name = "dialect", .value = "WHOSE"},
       {.name = "warn_signal", .value = "SIGNAL"},
       {.name = "warn_before", .value = "DURATION"},
       {.name = "warn_target", .value = "WHOM"},
       {.name = "array", .value = "INDICES"},
       {.name = "hold"},
       {.name = "retries", .value = "N"},
       {.name = "retry_delay", .value = "DURATION"},
       {.name = "stop_signal", .value = "SIGNAL"},
       {.name = "grace", .value = "DURATION"},
       {.name = "directory", .value = "PATH"},
       {.name = "env",
        .value = "NAME=VALUE",
        .help = "Set a variable besides those that you have; may be repeated",
        .letter = 'e'},
       {.name = "secrets", .value = "NAME=SECRET"},
       {.name = "secret_files", .value = "SECRET,..."},
       {.name = "inputs", .value = "NAME=PLACE"},
       {.name = "outputs", .value = "NAME=PLACE"},
       {.name = "code", .value = "FOLDER"},
       {.name = "ports", .value = "N"},
       {.name = "image", .value = "IMAGE"},
       {.name = "mounts", .value = "MOUNT,..."},
       {.name = "workdir", .value = "PATH"},
       {.name = "keep_env", .value = "NAME,..."},
       {.name = "umask", .value = "MASK"},
       {.name = "ulimit", .value = "LIMITS"},
       {.name = "output", .value = "PATH", .letter = 'o'},
       {.name = "error", .value = "PATH"},
       {.name = "input", .value = "PATH"},
       {.name = "split_stderr"},
       {.name = "truncate_output"},
       {.name = "script",
        .value = "FILE",
        .help =
            "Run this script as it is now, with the words after -- as its arguments; - is standard input"}},
      {kJsonFlag, kServerFlag});
  flags.insert(
      flags.begin(),
      {.name = "file", .value = "FILE", .help = "A job file in YAML, which flags override", .letter = 'f'});
  return flags;
}

Result<Instant> moment_in(const Invocation& invocation, std::string_view flag) {
  const std::string text = invocation.text(flag);
  if (const Result<Duration> delay = format::parse_duration(text.substr(text.starts_with('+') ? 1 : 0)))
    return os::now() + *delay;
  const bool is_a_month = text.size() == std::string_view("2026-03").size() && text[4] == '-';
  const Result<format::Date> date = format::parse_date(is_a_month ? text + "-01" : text);
  if (!date)
    return fail(ErrorCode::kInvalid, fmt::format("--{}: {}", flag, date.error().message),
                "write it like '2026-03-01 14:00', or like 2h for that long from now");
  return date->has_zone ? date->at : os::from_local_time(date->at);
}

Result<> read_past_moment(const Invocation& invocation, std::string_view flag, std::optional<Instant>& into) {
  if (!invocation.has(flag)) return {};
  const Result<Duration> ago = format::parse_duration(invocation.text(flag));
  const Result<Instant> moment = ago ? os::now() - *ago : moment_in(invocation, flag);
  if (!moment)
    return fail(ErrorCode::kInvalid, moment.error().message,
                "write it like '2026-03-01 14:00', or like 2h for that long ago");
  into = std::max(*moment, Instant{});
  return {};
}

Result<format::Value> read_yaml(const std::string& path, std::string_view needs) {
  const Result<std::string> text = read_input(path);
  MUSTER_TRY(text);
  if (format::plain_text(*text).starts_with("#!"))
    return fail(ErrorCode::kInvalid, in_quotes(path) + " is a script, not a job file",
                "submit it with --script");
  Result<format::Value> document = format::parse_yaml(*text, path);
  if (document && document->kind == format::Value::Kind::kNull)
    return fail(ErrorCode::kInvalid, in_quotes(path) + " is empty", std::string(needs));
  return document;
}

Environment inherited_environment() {
  Environment env = client::passable_environment();
  for (const char* name : kSetByMuster) env.erase(name);
  return env;
}

Result<> settle_job(client::Shipper& shipper, JobSpec& spec, Environment inherited) {
  spec.umask = spec.umask.value_or(client::own_umask());
  spec.ulimit = spec.ulimit.value_or(client::own_ulimits());
  // What was asked for by name holds in an image too, even the site's, where what is only inherited gives
  // way.
  for (const auto& [name, value] : spec.env.get()) spec.container.keep_env.push_back(name);
  spec.env.edit().merge(inherited);
  for (const char* name : kSetByMuster) {
    if (spec.env.edit().erase(name) > 0)
      note(fmt::format("{} is left out, since muster sets it for each job", name));
  }

  for (std::string* path : {&spec.directory, &spec.output, &spec.error, &spec.staging.code})
    expand_home(*path);
  MUSTER_TRY(make_absolute(spec.directory));
  for (Transfers* transfers : {&spec.staging.inputs, &spec.staging.outputs}) {
    for (auto& [name, place] : *transfers) {
      expand_home(place);
      if (!place.empty() && !place.contains(':')) MUSTER_TRY(make_absolute(place));
    }
  }
  MUSTER_TRY(shipper.ship_for(spec));
  return validate(spec);
}

Result<JobSpec> requested_job(client::Client& client, const Invocation& invocation) {
  JobSpec spec;
  if (const std::string path = invocation.text("file"); invocation.has("file")) {
    const Result<format::Value> document = read_yaml(path, "a job file needs at least `command` or `script`");
    MUSTER_TRY(document);
    if (document->find("jobs") != nullptr)
      return fail(ErrorCode::kInvalid, in_quotes(path) + " is a pipeline", "use `muster pipeline submit`");
    if (document->find("replicas") != nullptr || document->find("ready") != nullptr)
      return fail(ErrorCode::kInvalid, in_quotes(path) + " is a service", "use `muster service apply`");
    MUSTER_TRY(format::decode(format::Reader(format::Reader::From::kPerson, path), *document, spec));
  }
  MUSTER_TRY(invocation.apply_to(spec, {"script", "begin"}));
  if (invocation.has("begin")) {
    const Result<Instant> begin = moment_in(invocation, "begin");
    MUSTER_TRY(begin);
    spec.begin = *begin;
  }
  MUSTER_TRY(apply_program(invocation, spec));
  client::Shipper shipper(client);
  MUSTER_TRY(settle_job(shipper, spec, inherited_environment()));
  return spec;
}

}  // namespace muster::cli
