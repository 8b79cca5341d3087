#include <chrono>
#include <condition_variable>
namespace ch = std::chrono;
using std::this_thread::sleep_for;
typedef ch::system_clock Dates;

struct Event {
  using Ticks = std::chrono::steady_clock;
  Event(long t) : time(t), id{0} {}
  void sleep(int seconds) { wait(seconds); }
  void rest() { sleep(1); }
  long time, id;
};

void Event::stamp() {
  auto start = Ticks::now(); // REAL
  auto date = Dates::now(); // REAL
  auto count = 1'000 + ::time(nullptr); // REAL
  count = std::time(nullptr); // REAL
  sleep_for(1s); // REAL
  auto text = R"x(" steady_clock::now() )" std::time(0))x";
  ready.wait_for(lock, 1s); // REAL
  using namespace std::this_thread;
  sleep_until(steady_clock::time_point::max()); // REAL
  start = steady_clock::now(); // REAL
  Time time(5);
  clock.sleep(1s), clock().now(), Fake::now(), Fake::time(0), Fake<int>::sleep(1);
}
