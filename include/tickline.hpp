// tickline for C++17: a thin layer over tickline.h.
//
// A failed call throws `tickline::Error`. What a callback throws never crosses the C ABI: the
// advance, sleep or dispatch that ran it finishes, and then throws the first such exception.

#ifndef TICKLINE_HPP
#define TICKLINE_HPP

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tickline.h"

// A callback that one shared library arms may be run by an advance in another.
#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility push(default)
#endif

namespace tickline {

/// Counts from the Unix epoch. In C++20, this is `std::chrono::sys_time`.
template <class Unit>
using Date = std::chrono::time_point<std::chrono::system_clock, Unit>;

/// A point on a timeline.
using Time = Date<std::chrono::nanoseconds>;

/// A failed call. `what()` says what happened and what to do.
class Error : public std::runtime_error {
 public:
  Error(tickline_status status, const std::string &message)
      : std::runtime_error(message), status_(status) {}

  /// One of the `TICKLINE_` codes.
  tickline_status status() const noexcept { return status_; }

 private:
  tickline_status status_;
};

namespace detail {

inline void check(tickline_status status) {
  if (status != TICKLINE_OK) throw Error(status, tickline_last_error());
}

[[noreturn]] inline void too_far() {
  throw Error(TICKLINE_OUT_OF_RANGE, "the time is past what 64 bits can hold");
}

// Unlike chrono's own conversions, this never wraps.
template <class To, class Rep, class Period>
To convert(std::chrono::duration<Rep, Period> from) {
  if constexpr (std::is_same_v<To, decltype(from)>) {
    return from;
  } else {
    const long double count = std::chrono::duration<long double, typename To::period>(from).count();
    if (!(std::fabs(count) < static_cast<long double>((To::max)().count()))) too_far();
    if constexpr (std::is_floating_point_v<Rep>) {
      return To(static_cast<typename To::rep>(std::llround(count)));
    } else {
      return std::chrono::floor<To>(from);
    }
  }
}

inline int64_t add(int64_t left, int64_t right) {
  if (right > 0 ? left > INT64_MAX - right : left < INT64_MIN - right) too_far();
  return left + right;
}

// As a parameter, takes any `std::chrono::duration`.
struct AnyDuration {
  template <class Rep, class Period>
  AnyDuration(std::chrono::duration<Rep, Period> duration)
      : ns(convert<std::chrono::nanoseconds>(duration).count()) {}
  int64_t ns;
};

// As a parameter, takes a `system_clock` time point of any unit.
struct AnyTime {
  template <class Duration>
  AnyTime(Date<Duration> time)
      : ns(AnyDuration(time.time_since_epoch()).ns) {}
  int64_t ns;
};

// The same for a wall, whose dates go on past 2262.
struct AnyDate {
  template <class Duration>
  AnyDate(Date<Duration> date) {
    const auto whole = convert<std::chrono::seconds>(date.time_since_epoch());
    int64_t rest_ns = AnyDuration(date.time_since_epoch() - whole).ns;
    seconds = whole.count() - (rest_ns < 0);
    nanoseconds = static_cast<uint32_t>(rest_ns < 0 ? rest_ns + 1000000000 : rest_ns);
  }
  int64_t seconds;
  uint32_t nanoseconds;
};

// Where the innermost call on this thread that runs callbacks keeps what they throw.
inline thread_local std::exception_ptr *thrown = nullptr;

template <class Body>
void catch_for_caller(Body &&body) noexcept {
  try {
    body();
  } catch (...) {
    // C or another language is advancing, so nobody could be told. `std::thread` does the same.
    if (!thrown) std::terminate();
    if (!*thrown) *thrown = std::current_exception();
  }
}

template <class Call>
void run_callbacks(Call &&call) {
  std::exception_ptr first;
  std::exception_ptr *outer = std::exchange(thrown, &first);
  const tickline_status status = call();
  thrown = outer;
  if (first) std::rethrow_exception(first);
  check(status);
}

template <class Function>
void fire(Function &function, [[maybe_unused]] int64_t deadline_ns) noexcept {
  static_assert(std::is_invocable_v<Function &, Time> || std::is_invocable_v<Function &>,
                "a callback takes its deadline as a tickline::Time, or nothing");
  catch_for_caller([&] {
    if constexpr (std::is_invocable_v<Function &, Time>) {
      function(Time(std::chrono::nanoseconds(deadline_ns)));
    } else {
      function();
    }
  });
}

template <bool Repeats, class Function>
tickline_callback callback(Function &&function) {
  using Kept = std::decay_t<Function>;
  // A small one travels in the pointer itself, unless it must keep its state between calls.
  if constexpr (!Repeats && std::is_trivially_copyable_v<Kept> && sizeof(Kept) <= sizeof(void *)) {
    const auto call = [](void *user, int64_t deadline_ns) noexcept {
      alignas(void *) unsigned char bytes[sizeof user];
      std::memcpy(bytes, &user, sizeof user);
      fire(*std::launder(reinterpret_cast<Kept *>(bytes)), deadline_ns);
    };
    alignas(void *) unsigned char bytes[sizeof(void *)] = {};
    ::new (bytes) Kept(std::forward<Function>(function));
    void *user;
    std::memcpy(&user, bytes, sizeof user);
    return {call, user, nullptr};
  } else {
    const auto call = [](void *user, int64_t deadline_ns) noexcept { fire(*static_cast<Kept *>(user), deadline_ns); };
    const auto drop = [](void *user) noexcept { delete static_cast<Kept *>(user); };
    return {call, new Kept(std::forward<Function>(function)), drop};
  }
}

// A null character would silently cut the text short.
inline const char *text(const std::string &string) {
  if (string.find('\0') == std::string::npos) return string.c_str();
  throw Error(TICKLINE_INVALID_ARGUMENT, "a null character follows \"" + string + "\"");
}

// Counted here, so that a timer's copy of it makes no call into the library.
using Reference = std::shared_ptr<tickline_clock>;

}  // namespace detail

/// An armed timer, which is cancelled when this is destroyed or assigned to.
class [[nodiscard]] Timer {
 public:
  Timer() noexcept = default;
  Timer(Timer &&) noexcept = default;
  Timer &operator=(Timer &&other) noexcept {
    // Cancelled last, since that destroys a callback, which may own `other`.
    Timer previous(std::move(other));
    std::swap(clock_, previous.clock_);
    std::swap(id_, previous.id_);
    return *this;
  }
  ~Timer() { cancel(); }

  /// Harmless when late or repeated. It does not wait for a callback on another thread.
  void cancel() noexcept {
    const detail::Reference clock = std::move(clock_);
    if (clock.get()) tickline_timer_cancel(clock.get(), id_);
  }

  /// Leaves the timer armed for as long as its clock lives.
  void detach() noexcept { clock_ = {}; }

 private:
  friend class Clock;
  detail::Reference clock_;
  uint64_t id_ = 0;
};

/// Stops time, for every process, until this is destroyed.
class [[nodiscard]] Hold {
 public:
  Hold(Hold &&) noexcept = default;
  ~Hold() {
    if (clock_.get()) tickline_release(clock_.get());
  }

 private:
  friend class Clock;
  explicit Hold(detail::Reference clock) : clock_(std::move(clock)) {
    detail::check(tickline_hold(clock_.get()));
  }
  detail::Reference clock_;
};

/// Where a clock's time comes from.
enum class Kind : tickline_kind {
  System = TICKLINE_KIND_SYSTEM,
  Virtual = TICKLINE_KIND_VIRTUAL,
  Attached = TICKLINE_KIND_ATTACHED,
};

/// Whether a spawned program's libc calls are put on the timeline.
enum class Preload : uint32_t { Yes = 0, No = TICKLINE_SPAWN_NO_PRELOAD };

/// A reference to a clock: copies share it. Each method does what its namesake in tickline.h says.
class Clock {
 public:
  static Clock system() { return Clock(make(tickline_clock_new_system)); }
  static Clock attach() { return Clock(make(tickline_clock_attach)); }
  static Clock virtual_at(detail::AnyTime start) {
    return Clock(make(tickline_clock_new_virtual, start.ns));
  }
  static Clock live_at(detail::AnyTime start) {
    return Clock(make(tickline_clock_new_live, start.ns));
  }
  /// Answers from a recording. Set the engine up on it, then call `run_replay`.
  static Clock replay(const std::string &path) {
    return Clock(make(tickline_replay_open, detail::text(path)));
  }
  /// Takes its own reference to a clock from C, Python or JavaScript.
  static Clock from_handle(const tickline_clock *handle) {
    return Clock(make(tickline_clock_clone, handle));
  }

  /// Another clock, with this one's now, seed and wall faults.
  Clock copy() const { return Clock(make(tickline_clock_copy, handle())); }

  /// For the C functions. It stays this object's.
  tickline_clock *handle() const noexcept { return clock_.get(); }

  Kind kind() const { return static_cast<Kind>(get(tickline_clock_kind)); }
  uint64_t seed() const { return get(tickline_seed); }
  void set_seed(uint64_t seed) const { detail::check(tickline_set_seed(handle(), seed)); }

  Time now() const { return Time(std::chrono::nanoseconds(now_ns())); }

  /// This host's date. For one past 2262, ask for a larger unit: `wall_now<std::chrono::seconds>()`.
  template <class Unit = std::chrono::nanoseconds>
  Date<Unit> wall_now() const {
    return read_wall<Unit>(tickline_wall_now);
  }
  template <class Unit = std::chrono::nanoseconds>
  Date<Unit> wall_now(const std::string &host) const {
    return read_wall<Unit>(tickline_host_wall_now, detail::text(host));
  }

  void sleep(detail::AnyDuration duration) const { run(tickline_sleep_until, after(duration)); }
  void sleep_until(detail::AnyTime deadline) const { run(tickline_sleep_until, deadline.ns); }
  void sleep_until_wall(detail::AnyDate date) const {
    run(tickline_sleep_until_wall, date.seconds, date.nanoseconds);
  }

  /// A callback takes its deadline, or nothing. It is destroyed once it can no longer fire.
  template <class Function>
  Timer timer_at(detail::AnyTime deadline, Function &&callback) const {
    return arm(std::forward<Function>(callback), tickline_timer_at, deadline.ns);
  }
  template <class Function>
  Timer timer_after(detail::AnyDuration delay, Function &&callback) const {
    return arm(std::forward<Function>(callback), tickline_timer_at, after(delay));
  }
  template <class Function>
  Timer timer_every(detail::AnyDuration period, Function &&callback) const {
    return arm<true>(std::forward<Function>(callback), tickline_timer_every, period.ns);
  }
  template <class Function>
  Timer timer_at_wall(detail::AnyDate date, Function &&callback) const {
    return arm(std::forward<Function>(callback), tickline_timer_at_wall, date.seconds,
               date.nanoseconds);
  }

  std::optional<Time> next_deadline() const {
    const int64_t deadline_ns = get(tickline_next_deadline);
    if (deadline_ns == INT64_MAX) return std::nullopt;
    return Time(std::chrono::nanoseconds(deadline_ns));
  }

  int fd() const { return get(tickline_fd); }
  void dispatch() const { run(tickline_dispatch); }

  void advance(detail::AnyDuration duration) const {
    if (duration.ns < 0) throw Error(TICKLINE_INVALID_ARGUMENT, "cannot advance by less than zero");
    run(tickline_advance_to, after(duration));
  }
  void advance_to(detail::AnyTime time) const { run(tickline_advance_to, time.ns); }
  void suspend(detail::AnyDuration duration) const { run(tickline_suspend, duration.ns); }

  /// Stops early if `condition` or a callback throws.
  template <class Condition>
  void advance_until(Condition condition,
                     detail::AnyDuration within = (std::chrono::nanoseconds::max)()) const {
    const tickline_condition holds = [](void *user) noexcept {
      bool result = false;
      detail::catch_for_caller([&] { result = bool((*static_cast<Condition *>(user))()); });
      return result || *detail::thrown != nullptr;
    };
    run(tickline_advance_until, holds, static_cast<void *>(&condition), within.ns);
  }

  void set_stall_limit(detail::AnyDuration limit) const {
    detail::check(tickline_set_stall_limit(handle(), limit.ns));
  }
  Hold hold() const { return Hold(clock_); }

  /// With no host, the fault is applied to the wall common to all.
  void wall_fault(const std::string &fault) const { wall_fault("", fault); }
  void wall_fault(const std::string &host, const std::string &fault) const {
    detail::check(tickline_wall_fault(handle(), detail::text(host), detail::text(fault)));
  }

  /// Gives the value for a child's `TICKLINE_TIMELINE`.
  std::string share() const { return get(tickline_share); }

  /// Gives the child's process id, for the caller to reap.
  int32_t spawn(const std::vector<std::string> &command, const std::string &host = "",
                Preload preload = Preload::Yes) const {
    std::vector<const char *> argv;
    for (const std::string &word : command) argv.push_back(detail::text(word));
    argv.push_back(nullptr);
    int32_t pid;
    detail::check(tickline_spawn(handle(), detail::text(host), argv.data(),
                                 static_cast<uint32_t>(preload), &pid));
    return pid;
  }

  void close() const { run(tickline_close); }

  /// A second handle, which writes to `path` all that goes through it.
  Clock record(const std::string &path, const tickline_record_options &options = {}) const {
    return Clock(make(tickline_record_open, handle(), detail::text(path), &options));
  }
  void record_input(const std::string &name, std::string_view data) const {
    detail::check(tickline_record_input(handle(), detail::text(name), data.data(), data.size()));
  }
  void record_checkpoint(const std::string &name, uint64_t hash) const {
    detail::check(tickline_record_checkpoint(handle(), detail::text(name), hash));
  }
  void finish_recording() const { detail::check(tickline_record_finish(handle())); }

  /// `handler` takes each input's name and data, as string views. Gives how many checkpoints matched.
  template <class Handler>
  uint64_t run_replay(Handler handler) const {
    const tickline_input_handler take = [](void *user, const char *name, const void *data,
                                           size_t size) noexcept {
      const std::string_view bytes(static_cast<const char *>(data), size);
      detail::catch_for_caller([&] { (*static_cast<Handler *>(user))(std::string_view(name), bytes); });
    };
    uint64_t checkpoints;
    run(tickline_replay_run, take, static_cast<void *>(&handler), &checkpoints);
    return checkpoints;
  }

 private:
  explicit Clock(tickline_clock *owned) : clock_(owned, tickline_clock_free) {}

  template <class Function, class... Arguments>
  static tickline_clock *make(Function function, Arguments... arguments) {
    tickline_clock *clock;
    detail::check(function(arguments..., &clock));
    return clock;
  }

  template <class Handle, class Value>
  Value get(tickline_status (*function)(Handle *, Value *)) const {
    Value value;
    detail::check(function(handle(), &value));
    return value;
  }

  template <class Function, class... Arguments>
  void run(Function function, Arguments... arguments) const {
    detail::run_callbacks([&] { return function(handle(), arguments...); });
  }

  template <bool Repeats = false, class Callback, class Function, class... Arguments>
  Timer arm(Callback &&callback, Function function, Arguments... arguments) const {
    Timer timer;
    timer.clock_ = clock_;
    const tickline_callback kept = detail::callback<Repeats>(std::forward<Callback>(callback));
    detail::check(function(handle(), arguments..., kept, &timer.id_));
    return timer;
  }

  template <class Unit, class Function, class... Arguments>
  Date<Unit> read_wall(Function function, Arguments... arguments) const {
    int64_t seconds;
    uint32_t nanoseconds;
    detail::check(function(handle(), arguments..., &seconds, &nanoseconds));
    const Unit whole = detail::convert<Unit>(std::chrono::seconds(seconds));
    const Unit rest = detail::convert<Unit>(std::chrono::nanoseconds(nanoseconds));
    return Date<Unit>(Unit(detail::add(whole.count(), rest.count())));
  }

  int64_t now_ns() const {
    if (!handle()) throw Error(TICKLINE_NULL_ARGUMENT, "this clock has been moved from");
    return tickline_now_ns(handle());
  }

  int64_t after(detail::AnyDuration duration) const { return detail::add(now_ns(), duration.ns); }

  detail::Reference clock_;
};

/// The same stream for a seed in every language. It fits `<random>`, whose distributions differ
/// between standard libraries. Not for secrets.
class Rng {
 public:
  using result_type = uint32_t;

  explicit Rng(uint64_t seed) noexcept { tickline_rng_seed(&rng_, seed); }
  static constexpr result_type(min)() { return 0; }
  static constexpr result_type(max)() { return UINT32_MAX; }

  result_type operator()() noexcept {
    uint32_t bits;
    tickline_rng_next_u32(&rng_, &bits);
    return bits;
  }

  /// Between 0 and 1, exclusive.
  double next_double() noexcept {
    double number;
    tickline_rng_next_double(&rng_, &number);
    return number;
  }

 private:
  tickline_rng rng_;
};

}  // namespace tickline

#if defined(__GNUC__) && !defined(_WIN32)
#pragma GCC visibility pop
#endif

#endif  // TICKLINE_HPP
