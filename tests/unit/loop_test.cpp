#include "net/loop.h"

#include <gtest/gtest.h>

#include <string>

namespace muster::net {
namespace {

TEST(Timer, FiresOnceAtItsLastTimeWhetherThatIsSoonerOrLater) {
  Loop loop;
  std::string fired;
  const auto note = [&fired](char letter) { return [&fired, letter] { fired += letter; }; };
  Timer cancelled(loop);
  Timer hastened(loop);
  Timer revived(loop);
  Timer put_off(loop);
  Timer never(loop);
  cancelled.after(1ms, note('x'));
  cancelled.cancel();
  hastened.after(1h, note('x'));
  hastened.after(0ms, note('a'));
  revived.after(1ms, note('x'));
  revived.cancel();
  revived.after(2ms, note('b'));
  never.after(Duration::max(), note('x'));

  const auto began = std::chrono::steady_clock::now();
  put_off.after(3ms, note('x'));
  put_off.after(30ms, [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(fired, "ab");
  EXPECT_GE(std::chrono::steady_clock::now() - began, 30ms);
}

}  // namespace
}  // namespace muster::net
