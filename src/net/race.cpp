#include "net/race.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace muster::net {
namespace {

// The dials that are under way keep it alive.
class Race : public std::enable_shared_from_this<Race> {
 public:
  using Done = std::move_only_function<void(Result<StreamPtr>)>;

  Race(Loop& loop, Done done) : loop_(loop), done_(std::move(done)) {}

  void start(const Endpoint& endpoint) {
    lanes_.emplace_back(loop_, endpoint);
    for (const Endpoint& other : endpoint.others) lanes_.emplace_back(loop_, other);
    for (Lane& lane : lanes_) dial(lane);
  }

 private:
  struct Lane {
    Lane(Loop& loop, Endpoint where) : endpoint(std::move(where)), pause(loop) {}

    Endpoint endpoint;
    Timer pause;
    std::optional<Error> failure;
  };

  void dial(Lane& lane) {
    connect(loop_, lane.endpoint, [self = shared_from_this(), &lane](Result<StreamPtr> stream) {
      self->take(lane, std::move(stream));
    });
  }

  void take(Lane& lane, Result<StreamPtr> stream) {
    if (!done_) {
      if (stream) (*stream)->close();
      return;
    }
    if (!stream) lane.failure = stream.error();
    const auto has_failed = [](const Lane& each) { return each.failure.has_value(); };
    // One that refuses us may take the lead while we wait for one that is cut off.
    if (!stream && !std::ranges::all_of(lanes_, has_failed)) {
      lane.pause.after(250ms, [this, &lane] { dial(lane); });
      return;
    }
    for (Lane& each : lanes_) {
      each.pause.cancel();
      if (!stream && each.failure->code != ErrorCode::kUnavailable) stream = std::unexpected(*each.failure);
    }
    std::exchange(done_, nullptr)(std::move(stream));
  }

  Loop& loop_;
  Done done_;
  std::deque<Lane> lanes_;
};

}  // namespace

void connect_to_any(Loop& loop, const Endpoint& endpoint,
                    std::move_only_function<void(Result<StreamPtr>)> done) {
  if (endpoint.others.empty()) {
    connect(loop, endpoint, std::move(done));
  } else {
    std::make_shared<Race>(loop, std::move(done))->start(endpoint);
  }
}

}  // namespace muster::net
