#include <gmock/gmock.h>

#include "agent/cgroup_tree.h"
#include "agent/nvml.h"

namespace muster::agent {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> found_in(std::string_view mounts, std::string_view own) {
  return CgroupTree{.hierarchies = find_hierarchies(mounts, own, "m")}.to_words();
}

TEST(Cgroups, OnV2AreAtTheTop) {
  EXPECT_THAT(found_in("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
                       "0::/system.slice/muster.service\n"),
              ElementsAre("v2:/sys/fs/cgroup/m"));
}

TEST(Cgroups, OnAHybridAreChosenForEachController) {
  EXPECT_THAT(found_in("31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                       "32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
                       "33 30 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                       "34 30 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
                       "35 30 0:30 / /mnt/again rw - cgroup cgroup rw,memory\n",
                       "4:memory:/a:b\n3:cpuset:/other\n2:cpu,cpuacct:/\n0::/x\n"),
              ElementsAre("v2:/sys/fs/cgroup/unified/m", "v1,cpu:/sys/fs/cgroup/cpu,cpuacct/m",
                          "v1,memory:/sys/fs/cgroup/memory/a:b/m"));
}

TEST(Cgroups, InAContainerAreRelativeToWhatIsMounted) {
  EXPECT_THAT(found_in("34 30 0:30 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
                       "4:memory:/docker/abc\n"),
              ElementsAre("v1,memory:/sys/fs/cgroup/memory/m"));
}

TEST(Cgroups, ReachTheSupervisorUnchanged) {
  const std::vector<std::string> words{"v2,memory,cpu:/a b/c", "v1,cpu:/x:y"};
  EXPECT_EQ(CgroupTree::from_words(words).to_words(), words);
}

TEST(GpuModel, IsWhatPeopleCallTheCard) {
  for (const auto& [product, model] : {std::pair("NVIDIA H100 80GB HBM3", "h100"),
                                       {"NVIDIA A100-SXM4-80GB", "a100"},
                                       {"Tesla V100-PCIE-32GB", "v100"},
                                       {"NVIDIA L40S", "l40s"},
                                       {"NVIDIA GH200 480GB", "gh200"},
                                       {"NVIDIA GeForce RTX 3090 Ti", "rtx3090ti"},
                                       {"NVIDIA RTX 6000 Ada Generation", "rtx6000ada"},
                                       {"NVIDIA TITAN V", "titanv"},
                                       {"", "gpu"}}) {
    EXPECT_EQ(gpu_model(product), model);
  }
}

}  // namespace
}  // namespace muster::agent
