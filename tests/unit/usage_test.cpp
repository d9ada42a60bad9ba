#include <fmt/core.h>
#include <gmock/gmock.h>

#include "format/api_usage.h"
#include "server/chart.h"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

TEST(Csv, NoTextBecomesAFormulaOrAnotherCell) {
  for (const auto& [text, cell] : {std::pair("plain", "plain"),
                                   {"a,\"b\"", R"("a,""b""")"},
                                   {"=1+1", R"("'=1+1")"},
                                   {" @x", R"("' @x")"},
                                   {"a;=1", R"("a;'=1")"},
                                   {"\t-2", "\"'\t'-2\""}}) {
    const std::string csv =
        format::csv_of({.by = {api::UsageKey::kProject}, .rows = {{.keys = {text}, .gpu_hours = 1.5}}});
    EXPECT_THAT(csv, HasSubstr(fmt::format("carbon_kg\r\n{},1.500000,", cell)));
  }
}

TEST(Chart, GrowsCoarserAndKeepsItsMeans) {
  server::Chart chart(Instant{});
  for (Duration time{}; time < 10h; time += 5s)
    chart.add(Instant{time}, {.utilization = time < 5h ? 20 : 80}, 1, 32);
  const std::vector<api::GaugePoint> points = chart.points();
  EXPECT_THAT(points.size(), ::testing::AllOf(::testing::Ge(16), ::testing::Le(32)));
  EXPECT_EQ(points.front().utilization, 20);
  EXPECT_EQ(points.back().utilization, 80);
  EXPECT_EQ(points.back().watts, std::nullopt);
}

}  // namespace
}  // namespace muster::testing
