#include "server/surveyor.h"

#include <utility>

#include "server/agents.h"
#include "server/atlas.h"
#include "server/engine.h"
#include "server/survey.h"

namespace muster::server {

template <class Findings>
void Surveyor<Findings>::survey(Then then) {
  if (last_ && since_start_.seconds() < 10 * cost_) {
    then(last_);
    return;
  }
  askers_.push_back(std::move(then));
  if (askers_.size() > 1) return;
  last_.reset();
  since_start_ = {};
  auto findings = std::make_shared<Findings>();
  findings->begin(engine_, meter_);
  walk_nodes(std::move(findings), "");
}

template <class Findings>
void Surveyor<Findings>::walk_nodes(std::shared_ptr<Findings> findings, const std::string& after) {
  constexpr std::size_t kSlice = 512;
  const std::vector<control::NodeStatus> slice = engine_.cluster().nodes(after, kSlice);
  for (const control::NodeStatus& status : slice)
    findings->add_node(engine_.cluster(), status, agents_.readings(status.node->name));
  if (slice.size() == kSlice) {
    pause_.after(0ms, [this, findings = std::move(findings), last = slice.back().node->name] {
      walk_nodes(findings, last);
    });
    return;
  }
  worker_.run(
      [findings = std::move(findings), jobs = engine_.durable()] {
        findings->finish(jobs);
        return findings;
      },
      [this](std::shared_ptr<Findings> whole) { hand_out(std::move(whole)); });
}

template <class Findings>
void Surveyor<Findings>::hand_out(std::shared_ptr<const Findings> findings) {
  last_ = std::move(findings);
  cost_ = since_start_.seconds();
  for (Then& asker : std::exchange(askers_, {})) asker(last_);
}

template class Surveyor<Survey>;
template class Surveyor<Atlas>;

}  // namespace muster::server
