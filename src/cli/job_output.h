#pragma once

#include <functional>
#include <list>
#include <optional>

#include "client/feeds.h"

namespace muster::cli {

struct OutputOptions {
  std::optional<int> attempt;  // Else the latest, and when following all that come after it.
  std::optional<int> rank;     // Else all.
  bool follow = false;
  bool with_stdout = true;
  bool with_stderr = false;  // The job keeps it apart. It goes to ours.
  bool label = false;        // Each line of a gang begins with its rank.
  bool json = false;
};

// Prints the output of a job's attempts, one after another. Lines of different ranks are never mixed.
class JobOutput {
 public:
  // `on_done` is called when all that was asked for has been printed, and when following, the job has ended.
  JobOutput(client::Client& client, OutputOptions options, std::function<void(const Result<>&)> on_done);

  // Gives it the job's latest state.
  void update(const api::Job& job);
  [[nodiscard]] const std::optional<api::Job>& job() const { return job_; }

 private:
  struct Source {
    api::OutputQuery query;
    std::string unfinished_line;
    std::optional<client::OutputFeed> feed;
  };

  void advance();
  void plan_attempt(int number);
  void open(Source& source);
  void take(Source& source, std::string_view bytes);
  void emit(const Source& source, std::string_view text) const;

  client::Client& client_;
  OutputOptions options_;
  std::function<void(const Result<>&)> on_done_;
  std::optional<api::Job> job_;
  int attempt_ = 0;  // The last that was begun.
  bool whole_lines_ = false;
  bool gang_ = false;
  std::list<Source> sources_;
  int unfinished_ = 0;
  net::Timer later_;
};

}  // namespace muster::cli
