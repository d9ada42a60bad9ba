#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/folders.h"
#include "net/script.h"
#include "protocol/messages.h"

namespace muster::agent {

// The site's checks and hooks on this node. They go on while the server is away.
class Checks {
 public:
  enum class Moment : std::uint8_t { kBeforeJob, kAfterJob };
  using Done = std::move_only_function<void(const std::optional<FailedCheck>&)>;

  struct Kept {
    std::vector<Check> checks;
    Duration recheck = 1min;
    std::vector<FailedCheck> failing;
    std::optional<ChoreResult> last_chore;
    std::string chore_boot;  // While that chore has yet to end.
  };

  Checks(net::Loop& loop, const Folders& folders, std::string node, std::function<void()> on_change);

  void follow(const protocol::Care& care);

  [[nodiscard]] bool has_any(Moment moment) const;
  // One after the other, up to the first that fails. `about` describes the job.
  void run_for_job(Moment moment, Environment about, const std::vector<std::string>& waived, Done done);

  void add_to(NodeHealth& health) const;

 private:
  // A check by itself, on its timer.
  struct Routine {
    explicit Routine(net::Loop& loop) : next(loop) {}

    net::Timer next;
    std::optional<net::Script> run;
    bool is_owed = false;
  };
  struct JobRun {
    std::list<Check> left;
    Environment about;
    Done done;
    std::optional<net::Script> run;
  };

  void start_over();
  void schedule(const Check& check);
  void run_alone(const Check& check);
  void go_on(std::list<JobRun>::iterator job);
  // Returns the failure, if it is one.
  std::optional<FailedCheck> take_outcome(const std::string& name, const net::Script::Outcome& outcome);
  void begin_chore(const protocol::Care& care);
  [[nodiscard]] bool is_failing(const std::string& name) const;
  [[nodiscard]] net::Script::Call call_of(const Check& check, Environment env) const;

  net::Loop& loop_;
  std::string file_;
  std::string boot_id_;
  std::string node_;
  std::function<void()> on_change_;
  Kept kept_;
  std::map<std::string, Routine> routines_;
  std::list<JobRun> job_runs_;
  std::optional<net::Script> chore_;
};

}  // namespace muster::agent
