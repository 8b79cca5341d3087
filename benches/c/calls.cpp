// The other calls of the C ABI, at two sizes, to show that none grows faster than its work.
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "tickline.hpp"

namespace {

using namespace std::chrono_literals;
using tickline::Clock;

const char kPath[] = "build/benches/c/calls.mcap";

Clock Virtual() { return Clock::virtual_at(tickline::Time{}); }

void ArmAndCancel(Clock clock, int count) {
  std::vector<tickline::Timer> timers;
  for (int index = 0; index < count; index++) timers.push_back(clock.timer_after(1h + index * 7919 % count * 1ms, [] {}));
}

void ArmForDates(Clock clock, int count) {
  const auto date = clock.wall_now();
  std::vector<tickline::Timer> timers;
  for (int index = 0; index < count; index++) timers.push_back(clock.timer_at_wall(date + 1h + index * 1ms, [] {}));
}

void TickAnInterval(int count) {
  Clock clock = Virtual();
  tickline::Timer timer = clock.timer_every(1s, [] {});
  clock.advance(count * 1s);
}

void AdvanceOverNothing(int count) {
  Clock clock = Virtual();
  for (int index = 0; index < count; index++) clock.advance(1s);
}

void ApplyFaults(int count) {
  Clock clock = Virtual();
  for (int index = 0; index < count; index++) tickline_wall_fault(clock.handle(), "db", "jump +1s");
}

// Each thread sleeps 100 times, and the main one advances.
void SleepInThreads(int count) {
  Clock clock = Virtual();
  std::atomic<int> running = count / 100;
  std::vector<std::thread> threads;
  for (int index = 0; index < count / 100; index++) {
    threads.emplace_back([&, index] {
      for (int sleep = 0; sleep < 100; sleep++) clock.sleep(1s + index * 1us);
      running--;
    });
  }
  while (running > 0) clock.advance(1s);
  for (std::thread& thread : threads) thread.join();
}

// Four events: the input, a read, a timer armed, and that timer cancelled.
void Handle(void* session, const char* name, const void* data, size_t size) {
  auto* clock = static_cast<tickline_clock*>(session);
  uint64_t id;
  tickline_record_input(clock, name, data, size);
  tickline_timer_at(clock, tickline_now_ns(clock) + 1000000000, {[](void*, int64_t) {}, nullptr, nullptr}, &id);
  tickline_timer_cancel(clock, id);
}

void Record(int count) {
  Clock session = Clock::system().record(kPath);
  for (int index = 0; index < count / 4; index++) Handle(session.handle(), "order", "buy 10 at 101", 13);
  if (tickline_record_finish(session.handle()) != TICKLINE_OK) std::abort();
}

void Replay(int) {
  Clock session = Clock::replay(kPath);
  if (tickline_replay_run(session.handle(), Handle, session.handle(), nullptr) != TICKLINE_OK) std::abort();
}

struct Case {
  const char* title;
  void (*work)(int count);
};

}  // namespace

int main() {
  const Case cases[] = {
      {"a timer armed and cancelled, system clock", [](int count) { ArmAndCancel(Clock::system(), count); }},
      {"the same for a date", [](int count) { ArmForDates(Clock::system(), count); }},
      {"the same on a virtual clock", [](int count) { ArmForDates(Virtual(), count); }},
      {"a tick of an interval", TickAnInterval},
      {"an advance that meets no timer", AdvanceOverNothing},
      {"a fault, from text", ApplyFaults},
      {"a blocking sleep, 100 to a thread", SleepInThreads},
      {"an event recorded", Record},
      {"an event replayed", Replay},
  };
  double best[std::size(cases)][2] = {};
  for (int round = 0; round < 6; round++) {
    const int count = round % 2 ? 100000 : 1000;
    for (size_t index = 0; index < std::size(cases); index++) {
      auto start = std::chrono::steady_clock::now();  // tickline: allow
      cases[index].work(count);
      std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;  // tickline: allow
      double& least = best[index][round % 2];
      if (least == 0 || took.count() / count < least) least = took.count() / count;
    }
  }
  unlink(kPath);
  std::printf("\n%-44s %9s %9s\n", "ns each, among", "1,000", "100,000");
  for (size_t index = 0; index < std::size(cases); index++) {
    std::printf("%-44s %9.0f %9.0f\n", cases[index].title, best[index][0], best[index][1]);
  }
}
