// Arming and firing through the C ABI, beside what a C++ engine would write for itself.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <queue>
#include <random>
#include <vector>

#include "tickline.h"

namespace {

constexpr int64_t kStartNs = 1893456000000000000, kHourNs = 3600000000000;
using Deadlines = std::vector<int64_t>;

// Depends on the order of firing, so every contender must give the same one.
uint64_t checksum;
void Fire(void*, int64_t deadline_ns) { checksum = checksum * 31 + static_cast<uint64_t>(deadline_ns); }

tickline_clock* Armed(const Deadlines& deadlines) {
  tickline_clock* clock;
  if (tickline_clock_new_virtual(kStartNs, &clock) != TICKLINE_OK) std::abort();
  for (int64_t deadline_ns : deadlines) tickline_timer_at(clock, deadline_ns, {Fire, nullptr, nullptr}, nullptr);
  return clock;
}

void Tickline(const Deadlines& deadlines) {
  tickline_clock* clock = Armed(deadlines);
  tickline_advance_to(clock, INT64_MAX);
  tickline_clock_free(clock);
}

void PriorityQueue(const Deadlines& deadlines) {
  struct Timer {
    int64_t deadline_ns;
    uint64_t order;
    std::function<void(int64_t)> fire;
    bool operator<(const Timer& other) const {
      return deadline_ns != other.deadline_ns ? deadline_ns > other.deadline_ns : order > other.order;
    }
  };
  std::priority_queue<Timer> queue;
  uint64_t order = 0;
  for (int64_t deadline_ns : deadlines) queue.push({deadline_ns, order++, [](int64_t at) { Fire(nullptr, at); }});
  for (; !queue.empty(); queue.pop()) queue.top().fire(queue.top().deadline_ns);
}

void Multimap(const Deadlines& deadlines) {
  std::multimap<int64_t, std::function<void(int64_t)>> queue;
  for (int64_t deadline_ns : deadlines) queue.emplace(deadline_ns, [](int64_t at) { Fire(nullptr, at); });
  for (auto first = queue.begin(); first != queue.end(); first = queue.erase(first)) first->second(first->first);
}

Deadlines Make(const char* shape, size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  Deadlines deadlines(count);
  for (size_t index = 0; index < count; index++) {
    int64_t place = static_cast<int64_t>(index);
    switch (shape[0]) {
      case 'r': deadlines[index] = kStartNs + static_cast<int64_t>(random() % kHourNs); break;
      case 'e': deadlines[index] = kStartNs + kHourNs; break;
      case 'a': deadlines[index] = kStartNs + place * 1000000; break;
      case 'd': deadlines[index] = kStartNs + kHourNs - place * 1000000; break;
      default: deadlines[index] = kStartNs + static_cast<int64_t>(random() >> (2 + random() % 60));
    }
  }
  return deadlines;
}

// Each round has new deadlines, or the branch predictor would learn a small input by heart.
void Compare(const char* shape, size_t count, int rounds) {
  void (*const contenders[])(const Deadlines&) = {Tickline, PriorityQueue, Multimap};
  double best[] = {1e18, 1e18, 1e18};
  for (int round = 0; round < rounds; round++) {
    Deadlines deadlines = Make(shape, count, static_cast<uint64_t>(round));
    uint64_t checksums[3];
    for (int index = 0; index < 3; index++) {
      checksum = 0;
      auto start = std::chrono::steady_clock::now();  // tickline: allow
      contenders[index](deadlines);
      std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;  // tickline: allow
      best[index] = std::min(best[index], took.count() / static_cast<double>(count));
      checksums[index] = checksum;
    }
    if (checksums[0] != checksums[1] || checksums[0] != checksums[2]) std::abort();
  }
  std::printf("%-11s %8zu %9.1f %15.1f (%4.1fx) %9.1f (%4.1fx)\n", shape, count, best[0], best[1], best[1] / best[0],
              best[2], best[2] / best[0]);
}

double ResidentBytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// In a child, so that memory which an earlier case freed cannot hide any.
void Weigh(size_t count) {
  std::fflush(stdout);
  if (fork() == 0) {
    Deadlines deadlines = Make("random", count, 0);
    tickline_clock_free(Armed(Make("random", 100, 0)));
    ResidentBytes();
    double before = ResidentBytes();
    Armed(deadlines);
    std::printf("%8zu pending: %.1f bytes a timer\n", count, (ResidentBytes() - before) / static_cast<double>(count));
    std::exit(0);
  }
  wait(nullptr);
}

}  // namespace

int main() {
  Weigh(100000);
  Weigh(1000000);
  std::printf("\nns a timer, armed and fired\n%-11s %8s %9s %23s %17s\n", "deadlines", "timers", "tickline",
              "priority_queue", "multimap");
  Compare("random", 1000, 1000);
  Compare("random", 100000, 15);
  Compare("random", 1000000, 3);
  for (const char* shape : {"equal", "ascending", "descending", "far apart"}) {
    Compare(shape, 1000, 300);
    Compare(shape, 100000, 7);
  }
}
