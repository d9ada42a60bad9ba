#pragma once

#include <list>

#include "client/client.h"
#include "format/api_site.h"
#include "format/job_rows.h"
#include "slurm/options.h"

namespace muster::slurm {

// The release whose manual we follow. Programs compare it, to know which options they may use.
inline constexpr std::string_view kVersion = "22.05.8";

// One run of one of Slurm's commands.
class Tool {
 public:
  Tool(std::string_view name, std::span<const std::string> arguments) : name_(name), arguments_(arguments) {}

  [[nodiscard]] std::string_view name() const { return name_; }
  // Nothing if it has answered --help or --version instead.
  [[nodiscard]] Result<std::optional<Given>> parse(const OptionTable& table,
                                                   Operands operands = Operands::kAnywhere);

  // Kept until it is flushed.
  [[nodiscard]] std::string& out() { return out_; }
  bool flush();
  // On standard error, after the command's name.
  void say(std::string_view text) const;
  void complain(const Error& error) const { say("error: " + to_text(error)); }

  // Those that make jobs have a status of their own for a command line that they can't read.
  [[nodiscard]] std::unexpected<Error> misused(Error error);
  [[nodiscard]] int status_of_failure() const { return status_of_failure_; }

  // The server is sought only by the first of these.
  [[nodiscard]] Result<client::Client*> client();
  template <class Answer = api::Job>
  [[nodiscard]] Result<Answer> call(std::string_view method, std::string target, std::string body = {}) {
    MUSTER_TRY(client());
    return client_->call<Answer>(method, std::move(target), std::move(body));
  }
  [[nodiscard]] Result<api::Site> site(bool with_sizes = false);
  [[nodiscard]] Result<std::vector<api::Node>> nodes();
  // A row's texts last as long as this does.
  [[nodiscard]] Result<> each_row(api::RowQuery query, const std::function<void(const api::JobRow&)>& on_row);

 private:
  std::string_view name_;
  std::span<const std::string> arguments_;
  std::string out_;
  bool output_failed_ = false;
  int status_of_failure_ = 1;
  net::Loop loop_;
  std::optional<client::Client> client_;
  std::list<std::string> listings_;
};

[[nodiscard]] Result<int> sacct(Tool& tool);
[[nodiscard]] Result<int> sacctmgr(Tool& tool);
[[nodiscard]] Result<int> salloc(Tool& tool);
[[nodiscard]] Result<int> sbatch(Tool& tool);
[[nodiscard]] Result<int> scancel(Tool& tool);
[[nodiscard]] Result<int> scontrol(Tool& tool);
[[nodiscard]] Result<int> sinfo(Tool& tool);
[[nodiscard]] Result<int> squeue(Tool& tool);
[[nodiscard]] Result<int> srun(Tool& tool);
[[nodiscard]] Result<int> sshare(Tool& tool);

}  // namespace muster::slurm
