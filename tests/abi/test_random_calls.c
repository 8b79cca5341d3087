/* Seeded random calls, also from inside callbacks, held to a model. The argument is how many seeds. */
#include <unistd.h>

#include "check.h"

#define MOST_TIMERS 256
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
  uint64_t id;
  /* INT64_MIN unless it is a one-off timer on now. */
  int64_t deadline_ns;
  int64_t armed_at_ns;
  bool repeats, is_over;
  int fires, drops;
} timer;

static tickline_clock *engine, *mover;
static tickline_rng rng;
static timer timers[MOST_TIMERS];
static int timer_count, depth;
static int64_t last_now_ns;
static uint64_t seed, history;
/* Whether to keep to the calls that a replay repeats. */
static bool is_engine;

static void call_at_random(void);

static uint32_t below(uint32_t limit) {
  double fraction;
  OK(tickline_rng_next_double(&rng, &fraction));
  return (uint32_t)(fraction * limit);
}

static int64_t now_ns(void) {
  int64_t read_ns = tickline_now_ns(engine);
  CHECK(read_ns >= last_now_ns);
  return last_now_ns = read_ns;
}

static int64_t any_length_ns(void) {
  static const int64_t edges[] = {INT64_MIN, INT64_MIN + 1, -1, 0, INT64_MAX / 2, INT64_MAX};
  return below(24) == 0 ? edges[below(COUNT(edges))] : below(4) * (below(2) ? 1 : SECOND_NS);
}

static int64_t any_time_ns(void) {
  int64_t time_ns, length_ns = any_length_ns();
  return __builtin_add_overflow(now_ns(), length_ns, &time_ns) ? length_ns : time_ns;
}

/* Any call may be refused, but only for its arguments and with a reason. */
static bool accepted(tickline_status status) {
  history = history * 31 + (uint64_t)status;
  if (status == TICKLINE_OK) return true;
  CHECK(status == TICKLINE_NULL_ARGUMENT || status == TICKLINE_INVALID_ARGUMENT ||
        status == TICKLINE_OUT_OF_RANGE || status == TICKLINE_NOT_REACHED);
  CHECK(*tickline_last_error());
  return false;
}

static bool waits(const timer *each) { return !each->is_over && each->deadline_ns != INT64_MIN; }

static void cancel(timer *each) {
  each->is_over = true;
  OK(tickline_timer_cancel(engine, each->id));
}

static void fire(void *user, int64_t deadline_ns) {
  timer *fired = user;
  CHECK(!fired->is_over && fired->drops == 0 && deadline_ns <= now_ns());
  history = history * 31 + (uint64_t)(fired - timers) + (uint64_t)deadline_ns;
  if (waits(fired)) {
    CHECK(deadline_ns == fired->deadline_ns);
    for (timer *other = timers; other < timers + timer_count; other++) {
      /* Outside an advance, a timer may have its turn once it is due, and then wait to be dispatched. */
      bool came_too_late = other > fired && other->armed_at_ns >= deadline_ns;
      CHECK(!waits(other) || came_too_late || other->deadline_ns > deadline_ns ||
            (other->deadline_ns == deadline_ns && other >= fired));
    }
  }
  fired->is_over = !fired->repeats;
  if (++fired->fires == 3) cancel(fired);
  depth++;
  while (depth < 4 && below(2)) call_at_random();
  depth--;
}

static void drop(void *user) { ((timer *)user)->drops++; }

static void arm(uint32_t kind) {
  if (timer_count == MOST_TIMERS) return;
  timer *armed = &timers[timer_count++];
  *armed = (timer){.deadline_ns = INT64_MIN, .armed_at_ns = now_ns(), .repeats = kind == 1};
  tickline_callback callback = {below(32) ? fire : NULL, armed, drop};
  tickline_clock *clock = below(32) ? engine : NULL;
  int64_t time_ns = kind == 1 ? any_length_ns() : any_time_ns();
  tickline_status status;
  if (kind == 0) {
    status = tickline_timer_at_wall(clock, below(16) ? time_ns / SECOND_NS : time_ns, below(1100000000), callback,
                                    &armed->id);
  } else if (kind == 1) {
    status = tickline_timer_every(clock, time_ns, callback, &armed->id);
  } else {
    status = tickline_timer_at(clock, armed->deadline_ns = time_ns, callback, &armed->id);
  }
  armed->is_over = !accepted(status);
  CHECK(armed->drops == armed->is_over && (armed->id == 0) == armed->is_over);
}

static void change_a_wall(void) {
  static const char *const hosts[] = {NULL, "", "db", "not a name", "\xff"};
  static const char *const faults[] = {
      "jump +2s", "jump -3s --slew 9s", "set @0 --for 1s", "drift -40%", "jitter -1s:1s --every 1s",
      "reset",    "jump 99999d",        "leap insert",     "jump",       NULL,
  };
  const char *host = hosts[below(COUNT(hosts))];
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;
  accepted(tickline_wall_fault(engine, host, faults[below(COUNT(faults))]));
  accepted(tickline_host_wall_now(engine, host, below(8) ? &seconds : NULL, &nanoseconds));
  CHECK(nanoseconds < SECOND_NS);
  history += (uint64_t)seconds;
}

static bool holds_at_random(void *user) { return (void)user, below(3) == 0; }

static void advance(void) {
  int64_t time_ns = any_time_ns();
  if (!accepted(tickline_advance_to(mover, time_ns))) return;
  CHECK(now_ns() >= time_ns);
  for (timer *each = timers; each < timers + timer_count; each++) CHECK(!waits(each) || each->deadline_ns > time_ns);
}

static void use_the_clock_itself(void) {
  tickline_clock *other;
  int fd;
  switch (below(12)) {
    case 0: accepted(tickline_suspend(mover, any_length_ns())); break;
    case 1: accepted(tickline_advance_until(mover, below(8) ? holds_at_random : NULL, NULL, any_length_ns() / 2)); break;
    case 2: OK(tickline_sleep_until(mover, now_ns())); break;
    case 3: OK(tickline_dispatch(mover)); break;
    case 4:
      if (seed % 4 == 0) OK(tickline_fd(mover, &fd));
      break;
    case 5:
      OK(tickline_hold(mover));
      OK(tickline_release(mover));
      CHECK(!accepted(tickline_release(mover)));
      break;
    case 6:
      OK(tickline_clock_copy(mover, &other));
      CHECK(tickline_now_ns(other) == now_ns());
      tickline_clock_free(other);
      break;
    case 7:
      OK(tickline_clock_clone(mover, &other));
      tickline_clock_free(mover);
      engine = mover = other;
      break;
    case 8:
      if (seed % 16 == 0) OK(below(2) ? tickline_share(mover, NULL) : tickline_close(mover));
      break;
    default: advance();
  }
}

static void call_at_random(void) {
  uint32_t choice = below(12);
  if (choice < 6) {
    arm(choice);
  } else if (choice < 8) {
    if (timer_count > 0) cancel(&timers[below((uint32_t)timer_count)]);
  } else if (choice == 8) {
    change_a_wall();
  } else if (is_engine) {
    OK(tickline_record_checkpoint(engine, "history", history));
  } else {
    use_the_clock_itself();
  }
}

static void begin(bool as_engine) {
  OK(tickline_rng_seed(&rng, seed));
  is_engine = as_engine;
  timer_count = 0;
  history = 0;
  last_now_ns = INT64_MIN;
}

static void check_drops(void) {
  for (timer *each = timers; each < timers + timer_count; each++) CHECK(each->drops == 1);
}

static void calls_keep_the_laws(void) {
  begin(false);
  OK(tickline_clock_new_virtual(seed % 2 ? -SECOND_NS : 1893456000 * SECOND_NS, &mover));
  engine = mover;
  for (int call = 0; call < 100; call++) call_at_random();
  tickline_clock_free(mover);
  check_drops();
}

static void take_input(void *user, const char *name, const void *data, size_t size) {
  (void)user;
  OK(tickline_record_input(engine, name, data, size));
  call_at_random();
}

static void a_replay_repeats_them(const char *path) {
  begin(true);
  OK(tickline_clock_new_virtual(1893456000 * SECOND_NS, &mover));
  OK(tickline_record_open(mover, path, NULL, &engine));
  for (int call = 0; call < 60; call++) {
    take_input(NULL, "call", "", 0);
    OK(tickline_advance_to(mover, tickline_now_ns(mover) + call % 3 * SECOND_NS));
  }
  OK(tickline_record_finish(engine));
  tickline_clock_free(engine);
  tickline_clock_free(mover);
  check_drops();
  uint64_t recorded = history;
  begin(true);
  OK(tickline_replay_open(path, &engine));
  OK(tickline_replay_run(engine, take_input, NULL, NULL));
  tickline_clock_free(engine);
  check_drops();
  CHECK(history == recorded);
}

static char path[] = "/tmp/tickline-random-calls-XXXXXX";
static uint64_t seeds;

static void end(void) {
  unlink(path);
  if (seed < seeds) fprintf(stderr, "with seed %llu\n", (unsigned long long)seed);
}

int main(int argc, char **argv) {
  seeds = argc > 1 ? strtoull(argv[1], NULL, 10) : 100;
  CHECK(close(mkstemp(path)) == 0 && atexit(end) == 0);
  for (seed = 0; seed < seeds; seed++) {
    calls_keep_the_laws();
    a_replay_repeats_them(path);
  }
  return 0;
}
