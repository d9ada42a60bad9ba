#include "protocol/refusal.h"

#include <fmt/core.h>

#include "format/api_cluster.h"
#include "model/text.h"

namespace muster::protocol {

Error refusal_in(const net::HttpMessage& answer) {
  if (const auto failure = format::from_json<api::Failure>(answer.body)) return failure->error;
  return {.code = answer.status >= 502 && answer.status <= 504 ? ErrorCode::kUnavailable : ErrorCode::kSystem,
          .message = fmt::format("the answer was HTTP {}, with {}", answer.status, in_quotes(answer.body)),
          .hint = "check that the address is that of a muster server"};
}

}  // namespace muster::protocol
