/* See ../README.md. */
#include <inttypes.h>
#include <poll.h>

#include "check.h"

static tickline_clock *clock_;
static const char *name;
static int64_t start_ns;
static int ticks;

static void tick(void *user, int64_t planned_ns) {
  (void)user, (void)planned_ns;
  printf("%s tick %" PRId64 "\n", name, tickline_now_ns(clock_) - start_ns);
  ticks++;
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  name = argv[argc - 1];
  OK(tickline_clock_attach(&clock_));
  start_ns = tickline_now_ns(clock_);
  int64_t seconds;
  uint32_t nanoseconds;
  OK(tickline_wall_now(clock_, &seconds, &nanoseconds));
  printf("%s start\n", name);

  uint64_t interval;
  struct pollfd due = {.events = POLLIN};
  OK(tickline_fd(clock_, &due.fd));
  OK(tickline_timer_every(clock_, SECOND_NS, (tickline_callback){tick, NULL, NULL}, &interval));
  while (ticks < 3) {
    poll(&due, 1, -1);
    OK(tickline_dispatch(clock_));
  }
  OK(tickline_timer_cancel(clock_, interval));

  OK(tickline_sleep_until_wall(clock_, seconds + 5, nanoseconds));
  printf("%s woke %" PRId64 "\n", name, tickline_now_ns(clock_) - start_ns);
  tickline_clock_free(clock_);
  return 0;
}
