/* A program that links tickline and calls `attach`, and also uses libc's clocks. */
#include "scenario.h"

#include <tickline.h>

static void *sleep_through_libc(void *unused) {
    sleep(1800);
    SAY("libc");
    return unused;
}

SCENARIO(both_kinds_of_wait) {
    tickline_clock *clock;
    CHECK(tickline_clock_attach(&clock) == TICKLINE_OK);
    pthread_t thread = start_thread(sleep_through_libc, NULL);
    CHECK(tickline_sleep_until(clock, tickline_now_ns(clock) + HOUR) == TICKLINE_OK);
    SAY("tickline");
    pthread_join(thread, NULL);
    sleep_through_libc(NULL);
    SAY("apart by %ld ns", read_ns(CLOCK_REALTIME) - tickline_now_ns(clock));
    tickline_clock_free(clock);
}
