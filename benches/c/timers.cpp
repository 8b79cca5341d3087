// Arming and firing through the C ABI and its C++ layer, beside what a C++ engine would write for itself.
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
#include <thread>
#include <vector>

#include "tickline.hpp"

namespace {

constexpr int64_t kStartNs = 1893456000000000000, kHourNs = 3600000000000;
using Deadlines = std::vector<int64_t>;

// Depends on the order of firing, so every contender must give the same one.
uint64_t checksum;
void Note(int64_t deadline_ns) { checksum = checksum * 31 + static_cast<uint64_t>(deadline_ns); }

// Each contender arms timers that call a `Callback`, which is an empty type, and then fires them all.
struct C {
  tickline_clock* clock;
  C() { if (tickline_clock_new_virtual(kStartNs, &clock) != TICKLINE_OK) std::abort(); }
  ~C() { tickline_clock_free(clock); }
  template <class Callback>
  uint64_t Arm(int64_t deadline_ns) {
    uint64_t id;
    auto fire = [](void* self, int64_t at) { Callback()(*static_cast<C*>(self), at); };
    tickline_timer_at(clock, deadline_ns, {fire, this, nullptr}, &id);
    return id;
  }
  void Cancel(uint64_t id) { tickline_timer_cancel(clock, id); }
  void Keep(uint64_t) {}
  void Run() { tickline_advance_to(clock, INT64_MAX); }
};

struct Cpp {
  static tickline::Time At(int64_t ns) { return tickline::Time(std::chrono::nanoseconds(ns)); }
  tickline::Clock clock = tickline::Clock::virtual_at(At(kStartNs));
  template <class Callback>
  tickline::Timer Arm(int64_t deadline_ns) {
    auto fire = [this](tickline::Time at) { Callback()(*this, at.time_since_epoch().count()); };
    return clock.timer_at(At(deadline_ns), fire);
  }
  void Cancel(tickline::Timer timer) { timer.cancel(); }
  void Keep(tickline::Timer timer) { timer.detach(); }
  void Run() { clock.advance_to(At(INT64_MAX)); }
};

struct PriorityQueue {
  struct Timer {
    int64_t deadline_ns;
    uint64_t order;
    std::function<void(int64_t)> fire;
    bool operator<(const Timer& other) const {
      return deadline_ns != other.deadline_ns ? deadline_ns > other.deadline_ns : order > other.order;
    }
  };
  struct : std::priority_queue<Timer> {
    using std::priority_queue<Timer>::c;
  } queue;
  uint64_t armed = 0;
  std::vector<bool> is_cancelled;
  template <class Callback>
  uint64_t Arm(int64_t deadline_ns) {
    queue.push({deadline_ns, armed, [this](int64_t at) { Callback()(*this, at); }});
    return armed++;
  }
  void Cancel(uint64_t order) {
    is_cancelled.resize(armed);
    is_cancelled[order] = true;
  }
  void Keep(uint64_t) {}
  void Run() {
    // A callback arms at most one timer, for later, so the top stays where it is.
    queue.c.reserve(queue.size() + 1);
    for (; !queue.empty(); queue.pop()) {
      const Timer& top = queue.top();
      if (top.order >= is_cancelled.size() || !is_cancelled[top.order]) top.fire(top.deadline_ns);
    }
  }
};

struct Multimap {
  using Map = std::multimap<int64_t, std::function<void(int64_t)>>;
  Map queue;
  template <class Callback>
  Map::iterator Arm(int64_t deadline_ns) {
    return queue.emplace(deadline_ns, [this](int64_t at) { Callback()(*this, at); });
  }
  void Cancel(Map::iterator timer) { queue.erase(timer); }
  void Keep(Map::iterator) {}
  void Run() {
    for (auto first = queue.begin(); first != queue.end(); first = queue.erase(first)) first->second(first->first);
  }
};

struct Once {
  template <class Contender>
  void operator()(Contender&, int64_t deadline_ns) const { Note(deadline_ns); }
};

constexpr int kRearmings = 9;
size_t rearmings_left;

struct Again {
  template <class Contender>
  void operator()(Contender& contender, int64_t deadline_ns) const {
    Note(deadline_ns);
    if (rearmings_left == 0) return;
    rearmings_left--;
    contender.Keep(contender.template Arm<Again>(deadline_ns + 1 + static_cast<int64_t>(checksum % kHourNs)));
  }
};

enum class Use { kFire, kRearm, kCancel, kTinyTests };

// Gives how many timers it armed.
template <class Contender>
size_t Work(Use use, const Deadlines& deadlines) {
  const size_t each = use == Use::kTinyTests ? 5 : deadlines.size();
  for (size_t first = 0; first < deadlines.size(); first += each) {
    Contender contender;
    const int64_t* own = &deadlines[first];
    if (use == Use::kRearm) {
      rearmings_left = kRearmings * each;
      for (size_t index = 0; index < each; index++) contender.Keep(contender.template Arm<Again>(own[index]));
    } else if (use == Use::kCancel) {
      std::vector<decltype(contender.template Arm<Once>(0))> timers;
      timers.reserve(each);
      for (size_t index = 0; index < each; index++) timers.push_back(contender.template Arm<Once>(own[index]));
      for (size_t index = 0; index < each; index++) {
        index % 10 ? contender.Cancel(std::move(timers[index])) : contender.Keep(std::move(timers[index]));
      }
    } else {
      for (size_t index = 0; index < each; index++) contender.Keep(contender.template Arm<Once>(own[index]));
    }
    contender.Run();
  }
  return deadlines.size() * (use == Use::kRearm ? 1 + kRearmings : 1);
}

// Where nothing is cancelled or re-armed, the queue needs no more than this, which is faster.
size_t PlainPriorityQueue(const Deadlines& deadlines) {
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
  for (int64_t deadline_ns : deadlines) queue.push({deadline_ns, order++, [](int64_t at) { Note(at); }});
  for (; !queue.empty(); queue.pop()) queue.top().fire(queue.top().deadline_ns);
  return deadlines.size();
}

size_t FastestPriorityQueue(Use use, const Deadlines& deadlines) {
  return use == Use::kFire ? PlainPriorityQueue(deadlines) : Work<PriorityQueue>(use, deadlines);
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
void Compare(const char* title, Use use, const char* shape, size_t count, int rounds) {
  size_t (*const contenders[])(Use, const Deadlines&) = {Work<C>, Work<Cpp>, FastestPriorityQueue, Work<Multimap>};
  double best[] = {1e18, 1e18, 1e18, 1e18};
  for (int round = 0; round < rounds; round++) {
    Deadlines deadlines = Make(shape, count, static_cast<uint64_t>(round));
    uint64_t checksums[4];
    for (int index = 0; index < 4; index++) {
      checksum = 0;
      auto start = std::chrono::steady_clock::now();  // tickline: allow
      size_t timers = contenders[index](use, deadlines);
      std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;  // tickline: allow
      best[index] = std::min(best[index], took.count() / static_cast<double>(timers));
      checksums[index] = checksum;
      if (checksum != checksums[0]) std::abort();
    }
  }
  const double peer = std::min(best[2], best[3]);
  std::printf("%-16s %9zu %7.1f %7.1f %15.1f %9.1f %7.1fx %7.1fx\n", title, count, best[0], best[1], best[2], best[3],
              peer / best[0], peer / best[1]);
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
    Work<C>(Use::kFire, Make("random", 100, 0));
    ResidentBytes();
    double before = ResidentBytes();
    C contender;
    for (int64_t deadline_ns : deadlines) contender.Arm<Once>(deadline_ns);
    std::printf("%8zu pending: %.1f bytes a timer\n", count, (ResidentBytes() - before) / static_cast<double>(count));
    std::exit(0);
  }
  wait(nullptr);
}

}  // namespace

int main() {
  for (size_t count : {100000, 1000000, 10000000}) Weigh(count);
  std::printf("\nns a timer, and how many times faster than the faster peer\n%-16s %9s %7s %7s %15s %9s %8s %8s\n",
              "deadlines", "timers", "C", "C++", "priority_queue", "multimap", "C", "C++");
  Compare("random", Use::kFire, "random", 1000, 1000);
  Compare("random", Use::kFire, "random", 100000, 15);
  for (const char* shape : {"equal", "ascending", "descending", "far apart"}) {
    Compare(shape, Use::kFire, shape, 1000, 300);
    Compare(shape, Use::kFire, shape, 100000, 7);
  }
  Compare("re-armed", Use::kRearm, "random", 1000, 100);
  Compare("re-armed", Use::kRearm, "random", 100000, 3);
  Compare("90% cancelled", Use::kCancel, "random", 1000, 300);
  Compare("90% cancelled", Use::kCancel, "random", 100000, 7);
  Compare("5 to a clock", Use::kTinyTests, "random", 1000, 300);
  Compare("random", Use::kFire, "random", 1000000, 3);
  Compare("random", Use::kFire, "random", 10000000, 1);
  std::puts("once the process has had a second thread, and locks take an atomic exchange:");
  std::thread([] {}).join();
  Compare("random", Use::kFire, "random", 1000, 1000);
  Compare("random", Use::kFire, "random", 100000, 15);
}
