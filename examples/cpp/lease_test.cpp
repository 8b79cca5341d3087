// A class that takes its clock from outside, and GoogleTest cases that move that clock.
#include <gtest/gtest.h>

#include <tickline.hpp>

using namespace std::chrono_literals;

// Production passes `tickline::Clock::attach()`.
class Lease {
 public:
  explicit Lease(tickline::Clock clock) : clock_(std::move(clock)) { renew(); }

  // Assigning to a timer cancels the one that it held.
  void renew() {
    is_held_ = true;
    expiry_ = clock_.timer_after(30s, [this] { is_held_ = false; });
  }

  bool is_held() const { return is_held_; }

 private:
  tickline::Clock clock_;
  bool is_held_ = false;
  tickline::Timer expiry_;
};

TEST(Lease, ExpiresThirtySecondsAfterItsLastRenewal) {
  auto clock = tickline::Clock::virtual_at(tickline::Time{});
  Lease lease(clock);

  clock.advance(20s);
  lease.renew();
  clock.advance(30s - 1ns);
  EXPECT_TRUE(lease.is_held());

  clock.advance(1ns);
  EXPECT_FALSE(lease.is_held());
}

TEST(Lease, SurvivesAStepOfTheDate) {
  auto clock = tickline::Clock::virtual_at(tickline::Time{});
  Lease lease(clock);

  clock.wall_fault("jump +1h");
  clock.advance(1s);

  EXPECT_EQ(clock.wall_now(), tickline::Time{1h + 1s});
  EXPECT_TRUE(lease.is_held());
}
