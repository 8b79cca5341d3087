/* Times calls to an upstream server, and keeps their mean for a load balancer.
 *
 * The bug: it subtracts two dates, and over a leap second the difference is negative.
 * The fix: measure with CLOCK_MONOTONIC. */

#define _XOPEN_SOURCE 700

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int64_t read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void sleep_ms(long ms) {
    struct timespec length = {ms / 1000, ms % 1000 * 1000000};
    nanosleep(&length, NULL);
}

/* Stands for a call over the network. */
static void call_upstream(void) { sleep_ms(50 + lrand48() % 400); }

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: probe SEED [--fixed]\n", stderr);
        return 2;
    }
    srand48(atol(argv[1]));
    clockid_t clock = argc > 2 && !strcmp(argv[2], "--fixed") ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    int64_t total_ms = 0;
    for (int call = 1; call <= 30; call++) {
        int64_t start_ms = read_ms(clock);
        call_upstream();
        int64_t took_ms = read_ms(clock) - start_ms;
        if (took_ms < 0) {
            printf("call %d took a negative time: %lld ms\n", call, (long long)took_ms);
        }
        total_ms += took_ms;
        sleep_ms(500);
    }
    printf("mean: %lld ms\n", (long long)total_ms / 30);
    return 0;
}
