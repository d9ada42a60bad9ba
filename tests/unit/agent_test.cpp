#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "agent/cgroup_tree.h"
#include "agent/network_cards.h"
#include "agent/nvml.h"
#include "agent/pinning.h"
#include "format/gpu_model.h"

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
    EXPECT_EQ(format::gpu_model(product), model);
  }
}

TEST(Pinning, TakesCpusBesideTheGpusAndThenFromTheFewestOtherNodes) {
  // Two sockets of two cores, each with two threads.
  const std::vector<Cpu> all{{0, 0}, {4, 0}, {1, 0}, {5, 0}, {2, 1}, {6, 1}, {3, 1}, {7, 1}};
  const auto chosen = [&](std::int64_t milli, const std::vector<int>& homes,
                          const std::set<int>& taken = {}) {
    return choose_cpus(all, taken, MilliCpus{milli}, homes);
  };
  using Ids = std::vector<int>;
  EXPECT_EQ(chosen(2000, {1}), (Ids{2, 6}));
  EXPECT_EQ(chosen(4000, {0, 1}), (Ids{0, 2, 4, 6}));
  EXPECT_EQ(chosen(3000, {1}, {2, 6}), (Ids{0, 3, 7}));
  EXPECT_EQ(chosen(2000, {}, {2, 6}), (Ids{3, 7}));
  EXPECT_EQ(chosen(500, {1}, {2, 6}), (Ids{2, 6, 3, 7}));
  EXPECT_EQ(chosen(4500, {1}), Ids{});
  EXPECT_EQ(chosen(8000, {}, {0}), Ids{});
}

TEST(NetworkCards, EachGpuGetsTheNearestThatIsUp) {
  namespace fs = std::filesystem;
  const fs::path sysfs = fs::path(::testing::TempDir()) / ("muster-sysfs-" + std::to_string(::getpid()));
  const auto device = [&](const fs::path& path, const fs::path& link, int numa_node) {
    fs::create_directories(sysfs / "devices" / path);
    fs::create_directories((sysfs / link).parent_path());
    fs::create_directory_symlink(sysfs / "devices" / path, sysfs / link);
    std::ofstream(sysfs / link / "numa_node") << numa_node;
  };
  const auto nic = [&](const std::string& name, const fs::path& path, int numa_node, const char* state) {
    device(path, fs::path("class/infiniband") / name / "device", numa_node);
    fs::create_directories(sysfs / "class/infiniband" / name / "ports/1");
    std::ofstream(sysfs / "class/infiniband" / name / "ports/1/state") << state;
  };
  device("pci0000:10/switch/0000:1a:00.0", "bus/pci/devices/0000:1a:00.0", 0);
  device("pci0000:10/switch/0000:1b:00.0", "bus/pci/devices/0000:1b:00.0", 0);
  device("pci0000:90/0000:9a:00.0", "bus/pci/devices/0000:9a:00.0", 1);
  nic("mlx5_0", "pci0000:10/0000:11:00.0", 0, "4: ACTIVE");
  nic("mlx5_1", "pci0000:10/switch/0000:1c:00.0", 0, "4: ACTIVE");
  nic("mlx5_2", "pci0000:10/switch/0000:1d:00.0", 0, "4: ACTIVE");
  nic("mlx5_3", "pci0000:90/0000:9b:00.0", 1, "1: DOWN");
  nic("mlx5_4", "pci0000:a0/0000:a1:00.0", 1, "4: ACTIVE");

  std::vector<GpuCard> cards{
      {.pci = "00000000:1A:00.0"}, {.pci = "00000000:1B:00.0"}, {.pci = "00000000:9A:00.0"}, {}};
  find_nearest_nics(cards, sysfs);
  fs::create_directories(sysfs / "class/infiniband/mlx5_1/ports/1/counters");
  std::ofstream(sysfs / "class/infiniband/mlx5_1/ports/1/counters/port_xmit_data") << "250\n";
  EXPECT_EQ(bytes_sent_by("mlx5_1", sysfs), 1000) << "it counts words of four bytes";
  EXPECT_EQ(bytes_sent_by("mlx5_2", sysfs), std::nullopt);
  fs::remove_all(sysfs);
  EXPECT_EQ(cards[0].nic + " " + cards[1].nic + " " + cards[2].nic + " " + cards[3].nic,
            "mlx5_1 mlx5_2 mlx5_4 ");
}

}  // namespace
}  // namespace muster::agent
