#include "client/submitter.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include "format/units.h"
#include "os/process.h"

namespace muster::client {

Environment passable_environment() {
  Environment env = os::environment();
  const bool in_job = env.contains("MUSTER_JOB_ID");
  const std::string secrets = os::variable("MUSTER_SECRET_VARIABLES");
  for (const std::string_view name : format::split(secrets, ',')) env.erase(std::string(name));
  std::erase_if(env, [&](const auto& variable) {
    const std::string& name = variable.first;
    return name == "MUSTER_TOKEN" || name == "MUSTER_JOB_TOKEN" || name == "MUSTER_GROUP" ||
           name == "CUDA_VISIBLE_DEVICES" || name.starts_with("MUSTER_ARRAY_") ||
           name.starts_with("MUSTER_GPU_") || name.starts_with("MUSTER_SECRET") ||
           name.starts_with("MUSTER_INPUT_") || name.starts_with("MUSTER_OUTPUT_") ||
           name.starts_with("MUSTER_PORT") || name == "MUSTER_PIPELINE_ID" || name == "MUSTER_SERVICE" ||
           name == "MUSTER_REVISION" || name == "MUSTER_STOP_SIGNALS" ||
           (in_job && (name == "PET_NNODES" || name == "PET_NODE_RANK" || name == "PET_NPROC_PER_NODE" ||
                       name.starts_with("PET_MASTER_") || name.starts_with("CUDA_MPS_")));
  });
  return env;
}

Umask own_umask() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return static_cast<Umask>(mask);
}

Ulimits own_ulimits() {
  const auto soft = [](int resource) {
    constexpr rlim_t kAsGoodAsNone = rlim_t{1} << 40U;
    rlimit limit{};
    ::getrlimit(resource, &limit);
    return limit.rlim_cur >= kAsGoodAsNone ? Ulimits::kUnlimited
                                           : Bytes{static_cast<std::int64_t>(limit.rlim_cur)};
  };
  return {.stack = soft(RLIMIT_STACK), .core = soft(RLIMIT_CORE)};
}

}  // namespace muster::client
