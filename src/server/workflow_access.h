#pragma once

#include <set>
#include <string>

#include "model/sponsor.h"
#include "server/routes.h"

// Who may see and change what makes jobs: whoever may do so with the jobs of all its queues.
namespace muster::server {

struct Belongings {
  const User& owner;
  std::set<std::string> queues;
};

[[nodiscard]] bool sees(const Sight& sight, const Call& call, const Belongings& what);
// `noun` is for the refusal, such as "service 'chat'".
[[nodiscard]] Result<> check_may_change(Services& services, const Call& call, const Belongings& what,
                                        const std::string& noun);
[[nodiscard]] Sponsor sponsor_of(const Call& call);

// The core may be ahead of the store, and nobody is to hear of what could still be undone.
template <class Answer>
void reply_once_durable(Services& services, const Call& call, Answer answer) {
  services.engine.when_durable([call, answer = std::move(answer)](const Result<>& durable) {
    // A store that can't be written has been read anew, so there is no harm in showing that.
    durable || durable.error().code == ErrorCode::kStorage ? call.reply(answer)
                                                           : call.refuse(durable.error());
  });
}

}  // namespace muster::server
