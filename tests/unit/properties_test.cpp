// RapidCheck is slow to compile, so every property that uses it is in this file.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "control/job_table.h"
#include "format/ranges.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "protocol/messages.h"

namespace muster {
namespace {

template <class Property>
bool holds(Property property) {
  ::setenv("RC_PARAMS", "seed=1", /*replace=*/0);
  return rc::check(property);
}

TEST(Property, SizesAndDurationsReadBackAsTheyAreWritten) {
  EXPECT_TRUE(holds([] {
    const Bytes size{*rc::gen::inRange<std::int64_t>(0, limits::kSize.count)};
    const Duration duration{*rc::gen::inRange<std::int64_t>(0, limits::kDuration.count())};
    RC_ASSERT(format::parse_size(to_text(size)).value().count == size.count);
    RC_ASSERT(format::parse_duration(to_text(duration)).value().count() == duration.count());
  }));
}

TEST(Property, HostListsFoldWithoutLoss) {
  EXPECT_TRUE(holds([](const std::vector<std::uint8_t>& numbers) {
    std::vector<std::string> names;
    for (const std::uint8_t number : numbers) {
      const std::string name =
          std::vector<std::string>{"n", "n0", "r1-n"}[number / 16 % 3] + std::to_string(number % 16);
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    RC_PRE(!names.empty());
    RC_ASSERT(format::parse_host_list(format::host_list_text(names)).value() == names);
  }));
}

TEST(Property, AnyBytesCrossTheWireHoweverTheyAreCut) {
  EXPECT_TRUE(holds([](const std::string& bytes, std::uint8_t cut) {
    const std::string wire = protocol::frame(protocol::OutputChunk{.bytes = bytes});
    const std::size_t first = cut % wire.size();
    protocol::FrameReader frames;
    frames.feed(wire.substr(0, first));
    RC_ASSERT(!frames.next().value().has_value());
    frames.feed(wire.substr(first));
    RC_ASSERT(std::get<protocol::OutputChunk>(frames.next().value().value_or(protocol::Unknown{})).bytes ==
              bytes);
  }));
}

std::map<JobId, int> contents(const control::JobTable::Snapshot& snapshot) {
  std::map<JobId, int> found;
  for (JobPtr job = snapshot.next({}); job; job = snapshot.next(job->id)) found[job->id] = job->failures;
  return found;
}

TEST(Property, ASnapshotOfTheJobTableNeverChanges) {
  EXPECT_TRUE(holds([](const std::vector<std::uint8_t>& steps) {
    control::JobTable table;
    std::map<JobId, int> model;
    std::vector<std::pair<control::JobTable::Snapshot, std::map<JobId, int>>> taken;
    for (const std::uint8_t step : steps) {
      const JobId id{(std::uint64_t{1} << (step % 8 * 3)) + (step / 8 % 2)};
      if (model.try_emplace(id).second) {
        table.insert({.id = id});
      } else if (step / 16 % 2 == 0) {
        table.edit(id).failures = ++model[id];
      } else {
        table.erase(id);
        model.erase(id);
      }
      if (step / 32 % 2 == 0) taken.emplace_back(table.snapshot(), model);
    }
    for (const auto& [snapshot, then] : taken) RC_ASSERT(static_cast<bool>(contents(snapshot) == then));
  }));
}

}  // namespace
}  // namespace muster
