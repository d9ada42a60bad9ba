// These go to the store itself, and so work whether or not a server runs.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "model/text.h"
#include "os/files.h"
#include "roles/roles.h"
#include "store/transfer.h"

namespace muster::store {

const format::Record& record_of(format::Tag<Contents>) {
  using format::field;
  static const format::Record kRecord{
      "Contents",
      {field<&Contents::cluster>("cluster"), field<&Contents::store>("store"), field<&Contents::jobs>("jobs"),
       field<&Contents::live_jobs>("live_jobs")}};
  return kRecord;
}

}  // namespace muster::store

namespace muster::roles {
namespace {

struct Place {
  std::string state;
  Config config;

  [[nodiscard]] std::string location() const { return server::store_location(state, config); }
};

Result<Place> place_of(const cli::Invocation& invocation) {
  Result<std::string> state = state_folder(invocation, "muster");
  MUSTER_TRY(state);
  Result<Config> config = server::read_config(invocation.text("config"));
  MUSTER_TRY(config);
  return Place{.state = std::move(*state), .config = std::move(*config)};
}

std::string text_of(const store::Contents& contents) {
  return fmt::format("{} ({} not ended)", counted(contents.jobs, "job"), contents.live_jobs);
}

Result<int> back_up(const cli::Invocation& invocation) {
  const Result<Place> place = place_of(invocation);
  MUSTER_TRY(place);
  const std::string& file = invocation.words[0];
  // What is left of a cluster that has moved to PostgreSQL would pass for a backup of it.
  if (place->config.database.empty() && !invocation.has("config") &&
      os::exists(server::server_id_file(place->state))) {
    return fail(ErrorCode::kInvalid, fmt::format("the server of '{}' has used PostgreSQL", place->state),
                "name its configuration with --config");
  }
  Result<store::Contents> contents = store::back_up(place->location(), file, invocation.has("replace"));
  if (!contents && contents.error().code == ErrorCode::kNotFound)
    contents.error().hint = "give the server's --state, or its --config";
  MUSTER_TRY(contents);
  invocation.has("json")
      ? cli::print_json(*contents)
      : cli::print(fmt::format("saved {} from {} to {}\n", text_of(*contents), contents->store, file));
  return 0;
}

// Or a server that does not run as root could not open what root has restored.
void give_to_the_folders_owner(const Place& place) {
  struct stat folder{};
  if (::geteuid() != 0 || ::stat(place.state.c_str(), &folder) != 0) return;
  for (const char* ending : {"", "-wal", "-shm"}) {
    const Result<os::Fd> file = os::open_file(place.location() + ending, O_RDONLY | O_NOFOLLOW);
    if (file) std::ignore = ::fchown(file->get(), folder.st_uid, folder.st_gid);
  }
}

Result<int> restore(const cli::Invocation& invocation) {
  const Result<Place> place = place_of(invocation);
  MUSTER_TRY(place);
  const std::string& file = invocation.words[0];
  if (!os::exists(file)) return fail(ErrorCode::kNotFound, fmt::format("there is no file '{}'", file));
  if (place->config.database.empty()) MUSTER_TRY(os::make_folders(place->state, 0755));
  const Result<store::Contents> contents = store::restore(file, place->location(), invocation.has("replace"));
  MUSTER_TRY(contents);
  if (place->config.database.empty()) {
    ::unlink(server::server_id_file(place->state).c_str());
    give_to_the_folders_owner(*place);
  }
  invocation.has("json")
      ? cli::print_json(*contents)
      : cli::print(fmt::format("restored {} to {}\n", text_of(*contents), contents->store));
  return 0;
}

std::vector<cli::Flag> flags(std::string_view what_replace_does) {
  return {{.name = "config", .value = "FILE", .help = "The server's configuration, if that names a database"},
          {.name = "state", .value = "DIR", .help = "The server's state folder, if that is not the default"},
          {.name = "replace", .help = what_replace_does},
          cli::kJsonFlag};
}

}  // namespace

std::vector<cli::Command> backup_commands() {
  return {
      {.name = "backup",
       .section = "The server",
       .summary = "Save the whole store to a file, while the server runs",
       .words = cli::Words::kOne,
       .usage = "FILE",
       .flags = flags("Overwrite the file"),
       .details = "Run it as the server's user. The file holds the cluster's keys and users' environments.",
       .examples = {"muster backup monday.db", "muster backup --config /etc/muster.yaml --replace latest.db"},
       .run = back_up},
      {.name = "restore",
       .section = "The server",
       .summary = "Put a backup into a store of either kind",
       .words = cli::Words::kOne,
       .usage = "FILE",
       .flags = flags("Even if the store holds a cluster. A server that is using it starts over"),
       .details = "Jobs that the backup does not know are killed. To move to PostgreSQL and lose none: stop "
                  "the server, add "
                  "`database` to its configuration, restore its muster.db with that, and start it again.",
       .examples = {"muster restore --replace monday.db",
                    "muster restore --config /etc/muster.yaml /var/lib/muster/muster.db"},
       .run = restore}};
}

}  // namespace muster::roles
