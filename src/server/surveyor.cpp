#include "server/surveyor.h"

#include <utility>

#include "os/clock.h"
#include "server/agents.h"
#include "server/engine.h"

namespace muster::server {

void Surveyor::survey(Then then) {
  if (last_ && since_start_.seconds() < 10 * cost_) {
    then(last_);
    return;
  }
  askers_.push_back(std::move(then));
  if (askers_.size() > 1) return;
  last_.reset();
  since_start_ = {};
  auto survey = std::make_shared<Survey>();
  survey->overview.at = os::now();
  survey->overview.queues = engine_.cluster().queues(os::now());
  if (const Result<> writable = engine_.writable(); !writable)
    survey->troubles[api::Trouble::kStorage] = {.count = 1, .text = writable.error().message};
  walk_nodes(std::move(survey), "");
}

void Surveyor::walk_nodes(std::shared_ptr<Survey> survey, const std::string& after) {
  constexpr std::size_t kSlice = 512;
  const std::vector<control::NodeStatus> slice = engine_.cluster().nodes(after, kSlice);
  for (const control::NodeStatus& status : slice)
    survey->add_node(engine_.cluster(), status, agents_.readings(status.node->name));
  if (slice.size() == kSlice) {
    pause_.after(0ms, [this, survey = std::move(survey), last = slice.back().node->name] {
      walk_nodes(survey, last);
    });
    return;
  }
  worker_.run(
      [survey = std::move(survey), jobs = engine_.durable()] {
        survey->add_jobs(jobs);
        survey->finish();
        return survey;
      },
      [this](std::shared_ptr<Survey> whole) { hand_out(std::move(whole)); });
}

void Surveyor::hand_out(std::shared_ptr<const Survey> survey) {
  last_ = std::move(survey);
  cost_ = since_start_.seconds();
  for (Then& asker : std::exchange(askers_, {})) asker(last_);
}

}  // namespace muster::server
