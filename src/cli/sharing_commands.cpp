// Queues, reservations, and asking or changing how a job stands in them.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job_request.h"
#include "cli/sharing_text.h"
#include "cli/terminal.h"
#include "format/records.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/users.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> queues(Client& client, const Invocation& invocation) {
  const Result<api::QueueList> list = client.call<api::QueueList>("GET", "/v1/queues");
  MUSTER_TRY(list);
  invocation.has("json") ? print_json(list->queues) : print(queues_table(list->queues, terminal_width()));
  for (const std::string& warning : list->warnings) note(warning);
  return 0;
}

Result<api::Job> about_job(Client& client, std::string_view job, std::string_view method,
                           std::string_view action, const std::string& body = {}) {
  const Result<JobRef> ref = format::parse_job_ref(job);
  MUSTER_TRY(ref);
  Result<api::Job> answer =
      client.call<api::Job>(method, fmt::format("{}/{}", Client::job_path(*ref), action), body);
  if (answer) answer->cluster = client.cluster();
  return answer;
}

Result<int> why(Client& client, const Invocation& invocation) {
  const Instant asked = os::now();
  const Result<api::Job> job = about_job(client, invocation.words[0], "GET", "why");
  MUSTER_TRY(job);
  invocation.has("json") ? print_json(*job) : print(outlook_of(*job, asked, /*supposed=*/false));
  return 0;
}

Result<int> update(Client& client, const Invocation& invocation) {
  JobChange change;
  MUSTER_TRY(invocation.apply_to(change, {"begin"}));
  if (invocation.has("begin")) {
    const Result<Instant> begin = moment_in(invocation, "begin");
    MUSTER_TRY(begin);
    change.begin = *begin;
  }
  const std::string body = client::body_of(change);
  if (body == "{}")
    return fail(ErrorCode::kInvalid, "nothing is to be changed", "give a flag, such as --time 2h");
  const Result<api::Job> job = about_job(client, invocation.words[0], "POST", "update", body);
  MUSTER_TRY(job);
  if (invocation.has("json")) {
    print_json(*job);
  } else {
    note(fmt::format("job {} {}", job->address(),
                     job->reason ? "still waits: " + job->reason->text : "has started"));
  }
  return 0;
}

Result<int> checkpointed(Client& client, const Invocation& invocation) {
  const std::string id = invocation.words.empty() ? os::variable("MUSTER_JOB_ID") : invocation.words[0];
  if (id.empty()) return fail(ErrorCode::kInvalid, "this is not inside a job", "name the job");
  const Result<api::Job> job = about_job(client, id, "POST", "checkpointed");
  MUSTER_TRY(job);
  if (invocation.has("json")) print_json(*job);
  return 0;
}

Result<int> list_reservations(Client& client, const Invocation& invocation) {
  const Result<api::ReservationList> list = client.call<api::ReservationList>("GET", "/v1/reservations");
  MUSTER_TRY(list);
  if (invocation.has("json")) {
    print_json(list->reservations);
  } else {
    list->reservations.empty() ? note("there are no reservations")
                               : print(reservations_table(list->reservations, terminal_width()));
  }
  return 0;
}

Result<int> create_reservation(Client& client, const Invocation& invocation) {
  BookingRequest request{.name = invocation.words[0]};
  MUSTER_TRY(invocation.apply_to(request, {"start"}));
  request.gpu_type = format::lower_case(request.gpu_type);
  if (!invocation.has("duration")) return fail(ErrorCode::kInvalid, "--duration is missing");
  if (invocation.has("start") && invocation.text("start") != "now") {
    const Result<Instant> start = moment_in(invocation, "start");
    MUSTER_TRY(start);
    request.start = *start;
  }
  const Result<api::Reservation> made =
      client.call<api::Reservation>("POST", "/v1/reservations", client::body_of(request));
  MUSTER_TRY(made);
  invocation.has("json") ? print_json(*made) : print(reservations_table({&*made, 1}, terminal_width()));
  for (const std::string& user : request.users) {
    if (!os::find_account(user)) note(fmt::format("this machine knows no user {}", in_quotes(user)));
  }
  if (!made->jobs_in_the_way.empty())
    note("jobs that run there already may not end in time, and won't be stopped unless you cancel them");
  return 0;
}

Result<int> delete_reservation(Client& client, const Invocation& invocation) {
  const Result<api::Reservation> gone =
      client.call<api::Reservation>("DELETE", "/v1/reservations/" + net::url_encode(invocation.words[0]));
  MUSTER_TRY(gone);
  if (invocation.has("json")) print_json(*gone);
  return 0;
}

// Those of `submit` that name something which can be changed.
std::vector<Flag> update_flags() {
  std::vector<Flag> flags = job_flags();
  const std::vector<format::Field>& changeable = record_of(format::Tag<JobChange>{}).fields;
  std::erase_if(flags, [&](const Flag& flag) {
    return std::ranges::count(changeable, flag.name, &format::Field::name) == 0;
  });
  for (Flag& flag : flags) flag.help = flag.help.substr(0, flag.help.find("; default"));
  flags.insert(flags.end(),
               {{.name = "no_time_limit", .help = "Take its time limit away"},
                {.name = "most_running", .value = "N", .help = "Of an array's elements; 0 for any number"},
                kJsonFlag,
                kServerFlag});
  return flags;
}

}  // namespace

std::vector<Command> sharing_commands() {
  return {
      {.name = "why",
       .section = "Jobs",
       .summary = "Say why a job waits, when it should start, and what would help",
       .words = Words::kOne,
       .usage = "JOB",
       .flags = {kJsonFlag, kServerFlag},
       .details = "The estimate and the advice come from running the scheduler on a copy of the cluster.",
       .examples = {"muster why 12"},
       .run = across_clusters<why>},
      {.name = "update",
       .section = "Jobs",
       .summary = "Change a job; one that waits keeps its place",
       .words = Words::kOne,
       .usage = "JOB",
       .flags = update_flags(),
       .details =
           "Of a job that runs, only the name, the project, the comment and the time limit can be changed.",
       .examples = {"muster update 12 --time 2h", "muster update 12 --gpus 8 --queue research"},
       .run = across_clusters<update>},
      {.name = "checkpointed",
       .section = "Jobs",
       .summary = "Say that a job has just saved its work",
       .words = Words::kOptional,
       .usage = "[JOB]",
       .flags = {kJsonFlag, kServerFlag},
       .details = "Inside a job, it is about that job. Of the jobs that could be evicted, those with the "
                  "least unsaved work are.",
       .examples = {"python save.py && muster checkpointed"},
       .run = with_client<checkpointed>},
      {.name = "queues",
       .section = "Sharing",
       .summary = "Show the queues, with guarantee, use, borrowing and demand",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster queues"},
       .run = with_client<queues>},
      {.name = "reservation list",
       .section = "Sharing",
       .summary = "List what administrators have set aside",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster reservation list"},
       .run = with_client<list_reservations>},
      {.name = "reservation create",
       .section = "Sharing",
       .summary = "Set nodes or GPUs aside for a period",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = flags_for(record_of(format::Tag<BookingRequest>{}),
                          {{.name = "start",
                            .value = "WHEN",
                            .help = "A date and time, or a duration from now; default: now"},
                           {.name = "duration", .value = "DURATION"},
                           {.name = "nodes", .value = "NODES"},
                           {.name = "gpus", .value = "N"},
                           {.name = "gpu_type", .value = "MODEL"},
                           {.name = "users", .value = "USER,..."},
                           {.name = "queues", .value = "QUEUE,..."},
                           {.name = "maintenance"}},
                          {kJsonFlag, kServerFlag}),
       .details = "Other jobs start there only if they will be gone in time. Those that it is for need no "
                  "flag to use it.",
       .examples = {"muster reservation create firmware --nodes 'n[1-8]' --start '2026-03-01 08:00' "
                    "--duration 4h --maintenance",
                    "muster reservation create deadline --gpus 64 --start 12h --duration 2d --queues vision"},
       .run = with_client<create_reservation>},
      {.name = "reservation delete",
       .section = "Sharing",
       .summary = "End a reservation",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster reservation delete firmware"},
       .run = with_client<delete_reservation>},
  };
}

}  // namespace muster::cli
