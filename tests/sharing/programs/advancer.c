/* See ../README.md. */
#include <inttypes.h>

#include "check.h"

#define START_NS (1893456000 * SECOND_NS)

static void report(void *clock, int64_t deadline_ns) {
  (void)deadline_ns;
  printf("advancer timer %" PRId64 "\n", tickline_now_ns(clock) - START_NS);
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  tickline_clock *clock;
  OK(tickline_clock_new_virtual(START_NS, &clock));
  OK(tickline_share(clock, NULL));
  for (int host = 1, end = 1; host < argc; host = ++end) {
    while (end < argc && strcmp(argv[end], "--") != 0) end++;
    argv[end] = NULL;
    const char *const *command = (const char *const *)&argv[host + 1];
    OK(tickline_spawn(clock, argv[host], command, TICKLINE_SPAWN_NO_PRELOAD, NULL));
  }
  OK(tickline_timer_at(clock, START_NS + 2 * SECOND_NS, (tickline_callback){report, clock, NULL}, NULL));
  OK(tickline_advance_to(clock, START_NS + 4 * SECOND_NS));
  OK(tickline_wall_fault(clock, NULL, "jump +500ms"));
  OK(tickline_advance_to(clock, START_NS + 6 * SECOND_NS));
  printf("advancer done %" PRId64 "\n", tickline_now_ns(clock) - START_NS);
  OK(tickline_close(clock));
  tickline_clock_free(clock);
  return 0;
}
