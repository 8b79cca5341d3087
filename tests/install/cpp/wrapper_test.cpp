// What tickline.hpp adds to the C ABI: ownership, conversions and exceptions.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/wait.h>

#include <memory>
#include <random>
#include <thread>
#include <tickline.hpp>

using namespace std::chrono_literals;
using std::chrono::hours;
using std::chrono::seconds;
using tickline::Clock;
using tickline::Date;
using tickline::Time;

template <class Call>
tickline_status status_of(Call call) {
  try {
    call();
  } catch (const tickline::Error &error) {
    return error.status();
  }
  return TICKLINE_OK;
}

#define EXPECT_FAILS(call, status) EXPECT_EQ(status_of([&] { (void)(call); }), status)

struct Wrapper : testing::Test {
  Clock clock = Clock::virtual_at(Time{});
};

TEST_F(Wrapper, CallbacksGetTheirDeadlinesInOrder) {
  std::vector<Time> fired;
  const auto note = [&](Time deadline) { fired.push_back(deadline); };
  const auto every = clock.timer_every(2s, note);
  clock.timer_at(Time{3s}, note).detach();
  clock.timer_after(std::chrono::duration<double>(0.3), note).detach();
  EXPECT_EQ(clock.next_deadline(), Time{300ms});
  clock.advance(4s);
  EXPECT_EQ(fired, (std::vector{Time{300ms}, Time{2s}, Time{3s}, Time{4s}}));
}

TEST_F(Wrapper, DestroyingOrReplacingATimerCancelsIt) {
  std::string fired;
  { const auto gone = clock.timer_after(1s, [&] { fired += "gone"; }); }
  auto timer = clock.timer_after(1s, [&] { fired += "replaced"; });
  timer = clock.timer_after(1s, [&] { fired += "kept"; });
  const auto moved = std::move(timer);
  timer.cancel();
  clock.advance(1s);
  EXPECT_EQ(fired, "kept");
  EXPECT_EQ(clock.next_deadline(), std::nullopt);
}

TEST_F(Wrapper, ACallbackCanDestroyItsOwnTimer) {
  int ticks = 0;
  tickline::Timer timer;
  timer = clock.timer_every(1s, [&, step = std::make_unique<int>(1)] {
    timer = {};
    ticks += *step;
  });
  clock.advance(5s);
  EXPECT_EQ(ticks, 1);
}

TEST_F(Wrapper, CapturesAreFreedOnFiringOnFailureAndWithTheClock) {
  const auto capture = std::make_shared<int>();
  clock.timer_after(1s, [capture] {}).detach();
  clock.timer_after(2s, [capture] {}).detach();
  EXPECT_FAILS(clock.timer_every(0s, [capture] {}), TICKLINE_INVALID_ARGUMENT);
  EXPECT_EQ(capture.use_count(), 3);
  clock.advance(1s);
  EXPECT_EQ(capture.use_count(), 2);
  clock = Clock::system();
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_F(Wrapper, AnAdvanceFinishesAndThenThrowsTheFirstException) {
  clock.timer_after(1s, [] { throw std::logic_error("first"); }).detach();
  clock.timer_after(2s, [] { throw 2; }).detach();
  EXPECT_THROW(clock.advance(3s), std::logic_error);
  EXPECT_EQ(clock.now(), Time{3s});
  EXPECT_NO_THROW(clock.advance(1s));
}

TEST_F(Wrapper, ANestedAdvanceThrowsOnlyWhatItRan) {
  clock.timer_after(1s, [] { throw std::logic_error("outer"); }).detach();
  clock.timer_after(2s, [&] { EXPECT_THROW(clock.advance(1s), int); }).detach();
  clock.timer_after(3s, [] { throw 3; }).detach();
  EXPECT_THROW(clock.advance(5s), std::logic_error);
}

TEST_F(Wrapper, AnExceptionThatNobodyCanCatchEndsTheProgram) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  clock.timer_after(1s, [] { throw std::logic_error("unheard"); }).detach();
  EXPECT_DEATH(tickline_advance_to(clock.handle(), 1000000000), "unheard");
}

TEST_F(Wrapper, AdvanceUntilStopsAtItsConditionItsLimitOrAnException) {
  int ticks = 0;
  const auto timer = clock.timer_every(1s, [&] {
    if (++ticks == 7) throw 7;
  });
  clock.advance_until([&] { return ticks == 3; });
  EXPECT_EQ(clock.now(), Time{3s});
  EXPECT_FAILS(clock.advance_until([] { return false; }, 2s), TICKLINE_NOT_REACHED);
  EXPECT_THROW(clock.advance_until([] { return false; }), int);
  EXPECT_EQ(clock.now(), Time{7s});
  EXPECT_THROW(clock.advance_until([]() -> bool { throw 0; }), int);
}

TEST_F(Wrapper, ConversionsNeverWrap) {
  EXPECT_FAILS(clock.advance(hours::max()), TICKLINE_OUT_OF_RANGE);
  EXPECT_FAILS(clock.sleep(std::chrono::duration<double>(NAN)), TICKLINE_OUT_OF_RANGE);
  EXPECT_FAILS(clock.advance_to(Date<seconds>::max()), TICKLINE_OUT_OF_RANGE);
  EXPECT_FAILS(clock.advance(-1ns), TICKLINE_INVALID_ARGUMENT);
  clock.suspend(1s);
  EXPECT_FAILS(clock.timer_after(std::chrono::nanoseconds::max(), [] {}), TICKLINE_OUT_OF_RANGE);
  EXPECT_EQ(clock.now(), Time{1s});
}

TEST_F(Wrapper, AWallHoldsDatesPast2262AndBefore1970) {
  const Date<seconds> year_2300{10413792000s};
  bool fired = false;
  const auto timer = clock.timer_at_wall(year_2300 + 1500ms, [&] { fired = true; });
  clock.wall_fault("set 2300-01-01T00:00:00Z");
  EXPECT_EQ(clock.wall_now<seconds>(), year_2300);
  EXPECT_FAILS(clock.wall_now(), TICKLINE_OUT_OF_RANGE);
  clock.advance_until([&] { return fired; });
  EXPECT_EQ(clock.now(), Time{1500ms});

  const Clock early = Clock::virtual_at(Time{-2s});
  Time fired_at;
  early.timer_at_wall(Time{-250ms}, [&](Time now) { fired_at = now; }).detach();
  early.advance(2s);
  EXPECT_EQ(fired_at, Time{-250ms});
}

TEST_F(Wrapper, ErrorsCarryTheLibrarysMessage) {
  try {
    clock.wall_fault("wobble");
    FAIL();
  } catch (const tickline::Error &error) {
    EXPECT_NE(std::string(error.what()).find("wobble"), std::string::npos);
  }
  EXPECT_FAILS(clock.wall_fault(std::string("jump +1s\0x", 10)), TICKLINE_INVALID_ARGUMENT);
  EXPECT_FAILS(Clock::system().advance(1s), TICKLINE_UNSUPPORTED);
  const Clock moved = std::move(clock);
  EXPECT_FAILS(clock.now(), TICKLINE_NULL_ARGUMENT);
}

TEST_F(Wrapper, CopiesAndHandlesAreTheSameClock) {
  const Clock copy = clock, from_c = Clock::from_handle(clock.handle());
  copy.advance(1min);
  copy.set_seed(9);
  EXPECT_EQ(from_c.now(), Time{1min});
  EXPECT_EQ(from_c.seed(), 9u);
  EXPECT_EQ(from_c.kind(), tickline::Kind::Virtual);
}

TEST_F(Wrapper, ACopyKeepsTheFaultsAndGoesItsOwnWay) {
  clock.wall_fault("db", "jump +7s");
  const Clock other = clock.copy();
  other.advance(1s);
  EXPECT_EQ(other.wall_now("db"), Time{8s});
  EXPECT_EQ(clock.wall_now(), Time{});
  EXPECT_FAILS(Clock::live_at(Time{}).advance(1s), TICKLINE_UNSUPPORTED);
}

TEST_F(Wrapper, DestroyingAHoldReleasesIt) {
  {
    auto hold = clock.hold();
    const auto moved = std::move(hold);
    EXPECT_EQ(tickline_release(clock.handle()), TICKLINE_OK);
    EXPECT_EQ(tickline_hold(clock.handle()), TICKLINE_OK);
  }
  EXPECT_EQ(tickline_release(clock.handle()), TICKLINE_INVALID_ARGUMENT);
}

TEST_F(Wrapper, AThreadSleepsOnTheClock) {
  Time woke_at;
  std::thread sleeper([&] {
    clock.sleep(1h);
    woke_at = clock.now();
  });
  while (!clock.next_deadline()) std::this_thread::yield();
  clock.advance(2h);
  sleeper.join();
  EXPECT_EQ(woke_at, Time{1h});
}

TEST_F(Wrapper, DispatchThrowsWhatACallbackThrew) {
  const Clock system = Clock::system();
  pollfd due{system.fd(), POLLIN, 0};
  const auto timer = system.timer_after(1ms, [] { throw 1; });
  ASSERT_EQ(poll(&due, 1, -1), 1);
  EXPECT_THROW(system.dispatch(), int);
}

TEST_F(Wrapper, TheGeneratorIsTheLibrarys) {
  tickline_rng plain;
  uint32_t bits;
  double number;
  tickline_rng_seed(&plain, 42);
  tickline_rng_next_u32(&plain, &bits);
  tickline_rng_next_double(&plain, &number);
  tickline::Rng rng(42);
  EXPECT_EQ(rng(), bits);
  EXPECT_EQ(rng.next_double(), number);
  EXPECT_EQ(std::uniform_int_distribution(5, 5)(rng), 5);
}

TEST_F(Wrapper, AReplayGivesBackInputsAndNoticesAChangedState) {
  const std::string path = "inputs.mcap", data("a\0b", 3);
  std::remove(path.c_str());
  const Clock recorded = clock.record(path);
  clock.advance(5s);
  recorded.record_input("order", data);
  recorded.record_checkpoint("book", 7);
  recorded.finish_recording();

  const auto replay_with_hash = [&](uint64_t hash) {
    const Clock replayed = Clock::replay(path);
    return replayed.run_replay([&](std::string_view name, std::string_view bytes) {
      EXPECT_EQ(name, "order");
      EXPECT_EQ(bytes, data);
      replayed.record_checkpoint("book", hash);
    });
  };
  EXPECT_EQ(replay_with_hash(7), 1u);
  EXPECT_FAILS(replay_with_hash(8), TICKLINE_DIVERGED);
}

TEST(Sharing, ASpawnedProgramSleepsOnTheTimeline) {
  const Clock clock = Clock::virtual_at(Time{});
  EXPECT_EQ(clock.share().front(), '/');
  const pid_t pid = clock.spawn({"sleep", "3600"}, "db");
  int status = -1;
  clock.advance_until([&] { return waitpid(pid, &status, WNOHANG) == pid; }, 2h);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(clock.now(), Time{1h});
  clock.close();
}
