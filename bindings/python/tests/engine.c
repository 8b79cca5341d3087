/* A C library that is handed its host's clock, for test_capsule.py. */
#include <stddef.h>
#include <tickline.h>

static tickline_clock *kept;
static void (*report)(int64_t now_ns);

static void fire(void *user, int64_t deadline_ns) {
    (void)user;
    (void)deadline_ns;
    report(tickline_now_ns(kept));
}

tickline_status engine_start(tickline_clock *clock, void (*on_timer)(int64_t)) {
    report = on_timer;
    return tickline_clock_clone(clock, &kept);
}

tickline_status engine_arm(int64_t deadline_ns) {
    tickline_callback callback = {fire, NULL, NULL};
    return tickline_timer_at(kept, deadline_ns, callback, NULL);
}

tickline_status engine_advance_to(int64_t time_ns) { return tickline_advance_to(kept, time_ns); }

tickline_status engine_sleep_until(int64_t time_ns) { return tickline_sleep_until(kept, time_ns); }

void engine_stop(void) { tickline_clock_free(kept); }
