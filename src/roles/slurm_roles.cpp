// Coming from Slurm: its commands' names, and its configuration.
#include <unistd.h>

#include <filesystem>

#include "cli/terminal.h"
#include "format/config_file.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "roles/roles.h"
#include "slurm/commands.h"
#include "slurm/import.h"

namespace muster::roles {
namespace {

Result<int> link(const cli::Invocation& invocation) {
  const std::string& folder = invocation.words.front();
  MUSTER_TRY(link_slurm_commands(folder, /*replace=*/false));
  cli::note("made Slurm's commands in " + folder);
  return 0;
}

Result<int> import_slurm(const cli::Invocation& invocation) {
  slurm::ImportSources sources{
      .conf = invocation.words.empty() ? "/etc/slurm/slurm.conf" : invocation.words.front(),
      .accounts = invocation.text("accounts"),
      .usage = invocation.text("usage"),
      .next_job_id = invocation.text("next_job_id"),
      .now = os::now()};
  const Result<slurm::Imported> imported = slurm::import_cluster(sources);
  MUSTER_TRY(imported);
  cli::print(imported->yaml);
  for (const std::string& setting : imported->left_behind) cli::note("not carried over: " + setting);
  // So that a contradiction shows now, and not when the server is started.
  MUSTER_TRY(format::parse_config(imported->yaml, "the new configuration"));
  return 0;
}

}  // namespace

Result<> link_slurm_commands(const std::string& folder, bool replace) {
  const Result<std::string> self = os::own_program();
  MUSTER_TRY(self);
  MUSTER_TRY(os::make_folders(folder, 0755));
  for (const std::string_view name : slurm::kCommandNames) {
    const std::string path = folder + "/" + std::string(name);
    std::error_code unreadable;
    if (replace || std::filesystem::read_symlink(path, unreadable) == *self) ::unlink(path.c_str());
    if (::symlink(self->c_str(), path.c_str()) != 0) return os::cannot("make the link", path);
  }
  return {};
}

cli::Command link_command() {
  return {
      .name = "link-slurm",
      .section = "Setting up",
      .summary = "Make sbatch, srun, squeue and the rest as links to this program",
      .words = cli::Words::kOne,
      .usage = "FOLDER",
      .details = "It replaces no file that is there. Without the links, `muster sbatch ...` does the same.",
      .examples = {"muster link-slurm /opt/muster/bin"},
      .run = link};
}

cli::Command import_command() {
  return {
      .name = "import slurm",
      .section = "Setting up",
      .summary = "Print a configuration that matches a Slurm cluster's",
      .words = cli::Words::kOptional,
      .usage = "[SLURM.CONF]",
      .flags = {{.name = "accounts", .value = "FILE", .help = "From `sacctmgr dump CLUSTER file=FILE`"},
                {.name = "usage", .value = "FILE", .help = "From `sshare -a -P -o Account,User,GrpTRESRaw`"},
                {.name = "next_job_id", .value = "N", .help = "NEXT_JOB_ID in `scontrol show config`"}},
      .details =
          "gres.conf and topology.conf are looked for beside it. Each setting that is not carried over is "
          "named, with its line.",
      .examples = {"muster import slurm --accounts cluster.cfg > muster.yaml"},
      .run = import_slurm};
}

}  // namespace muster::roles
