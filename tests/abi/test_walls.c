/* Hosts' walls, copies of a clock, and live clocks. */
#include "check.h"

static int64_t wall_seconds(const tickline_clock *clock, const char *host) {
  int64_t seconds;
  uint32_t nanoseconds;
  OK(tickline_host_wall_now(clock, host, &seconds, &nanoseconds));
  return seconds;
}

static void a_copy_keeps_the_faults_and_goes_its_own_way(void) {
  tickline_clock *clock, *copy;
  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_wall_fault(clock, "db", "drift +50%"));
  OK(tickline_advance_to(clock, 10 * SECOND_NS));
  FAILS(tickline_clock_copy(clock, NULL), TICKLINE_NULL_ARGUMENT, "out");
  OK(tickline_clock_copy(clock, &copy));
  OK(tickline_advance_to(copy, 20 * SECOND_NS));
  CHECK(wall_seconds(clock, "db") == 15 && wall_seconds(copy, "db") == 30);
  CHECK(wall_seconds(copy, NULL) == 20);
  tickline_clock_free(clock);
  tickline_clock_free(copy);
}

static void a_live_clock_takes_faults_but_no_advance(void) {
  tickline_clock *clock;
  OK(tickline_clock_new_live(0, &clock));
  OK(tickline_sleep_until(clock, SECOND_NS / 100));
  OK(tickline_wall_fault(clock, NULL, "jump +3d"));
  CHECK(wall_seconds(clock, NULL) / 86400 == 3);
  FAILS(tickline_advance_to(clock, INT64_MAX), TICKLINE_UNSUPPORTED, "real time");
  tickline_clock_free(clock);
}

int main(void) {
  a_copy_keeps_the_faults_and_goes_its_own_way();
  a_live_clock_takes_faults_but_no_advance();
  return 0;
}
