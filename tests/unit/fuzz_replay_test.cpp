#include <fmt/core.h>
#include <gtest/gtest.h>

#include "../fuzz/targets.h"
#include "os/files.h"

namespace muster::fuzz {
namespace {

// Its seeds, and each input with which it has ever found a fault. A fault aborts.
TEST(Fuzzing, EachTargetSurvivesItsKeptInputs) {
  EXPECT_EQ(os::list_folder(MUSTER_FUZZ_INPUTS).size(), targets().size());
  for (const Target& target : targets()) {
    const std::string folder = fmt::format("{}/{}", MUSTER_FUZZ_INPUTS, target.name);
    EXPECT_FALSE(os::list_folder(folder).empty()) << folder;
    for (const std::string& name : os::list_folder(folder))
      target.run(os::read_file(fmt::format("{}/{}", folder, name)).value());
  }
}

}  // namespace
}  // namespace muster::fuzz
