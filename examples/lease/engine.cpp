// A lease server. It prints its port on standard output, and its log on standard error.
//
// A client sends "acquire" or "renew N", and is told its lease's number, or "expired". Every seven
// hours the engine stops answering to take a snapshot, and each takes four times as long as the last.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

#include "tickline.h"

namespace {

constexpr int64_t kSecondNs = 1000000000;
constexpr int64_t kLeaseNs = 90 * kSecondNs;
constexpr int64_t kSnapshotPeriodNs = 7 * 3600 * kSecondNs;

void Check(tickline_status status) {
  if (status == TICKLINE_OK) return;
  std::fprintf(stderr, "engine: %s\n", tickline_last_error());
  std::exit(1);
}

int ListenOnLoopback() {
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener, generic, size) || listen(listener, 64) || getsockname(listener, generic, &size)) {
    std::perror("engine: cannot listen");
    std::exit(1);
  }
  std::printf("%d\n", ntohs(address.sin_port));
  std::fflush(stdout);
  return listener;
}

class Engine {
 public:
  // The timeline that the environment names, or the system clock.
  Engine() { Check(tickline_clock_attach(&clock_)); }

  [[noreturn]] void Run() {
    int timers;
    Check(tickline_fd(clock_, &timers));
    Check(tickline_timer_every(clock_, kSnapshotPeriodNs, Call<&Engine::BeginSnapshot>(), nullptr));
    watched_ = {{timers, POLLIN, 0}, {ListenOnLoopback(), POLLIN, 0}};
    while (true) {
      poll(watched_.data(), snapshotting_ ? 1 : watched_.size(), -1);
      Check(tickline_dispatch(clock_));
      if (!snapshotting_) Serve();
    }
  }

 private:
  template <void (Engine::*method)()>
  tickline_callback Call() {
    return {[](void* engine, int64_t) { (static_cast<Engine*>(engine)->*method)(); }, this, nullptr};
  }

  void Serve() {
    for (size_t index = watched_.size(); index-- > 2;) {
      if (!watched_[index].revents) continue;
      char request[32] = "";
      int client = watched_[index].fd;
      if (read(client, request, sizeof request - 1) > 0) {
        std::string answer = Answer(request) + "\n";
        send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
      }
      close(client);
      watched_.erase(watched_.begin() + static_cast<long>(index));
    }
    if (watched_[1].revents) watched_.push_back({accept(watched_[1].fd, nullptr, nullptr), POLLIN, 0});
    watched_[1].revents = 0;
  }

  std::string Answer(const std::string& request) {
    if (request == "acquire\n") {
      Log("granted lease " + std::to_string(++lease_));
    } else if (expiry_ == 0 || request != "renew " + std::to_string(lease_) + "\n") {
      return "expired";
    }
    Check(tickline_timer_cancel(clock_, expiry_));
    Check(tickline_timer_at(clock_, tickline_now_ns(clock_) + kLeaseNs, Call<&Engine::Expire>(), &expiry_));
    return std::to_string(lease_);
  }

  void Expire() {
    expiry_ = 0;
    Log("lease " + std::to_string(lease_) + " expired");
  }

  void BeginSnapshot() {
    Log("snapshot begins");
    snapshotting_ = true;
    int64_t end_ns = tickline_now_ns(clock_) + snapshot_ns_;
    Check(tickline_timer_at(clock_, end_ns, Call<&Engine::EndSnapshot>(), nullptr));
    snapshot_ns_ *= 4;
  }

  void EndSnapshot() {
    Log("snapshot ends");
    snapshotting_ = false;
  }

  void Log(const std::string& message) {
    int64_t seconds;
    uint32_t nanoseconds;
    Check(tickline_wall_now(clock_, &seconds, &nanoseconds));
    std::time_t date = seconds;
    char stamp[32];
    std::strftime(stamp, sizeof stamp, "%F %T", std::gmtime(&date));
    std::fprintf(stderr, "%s engine   %s\n", stamp, message.c_str());
  }

  tickline_clock* clock_ = nullptr;
  // The clock, the listener, then clients.
  std::vector<pollfd> watched_;
  int lease_ = 0;
  uint64_t expiry_ = 0;
  bool snapshotting_ = false;
  int64_t snapshot_ns_ = 6 * kSecondNs;
};

}  // namespace

int main() { Engine().Run(); }
