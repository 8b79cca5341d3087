/* Reading and setting the date. */
#include "scenario.h"

#include <sys/timex.h>

static time_t before_libc, before_main;

static void read_before_libc(void) { before_libc = time(NULL); }
__attribute__((section(".preinit_array"), used)) static void (*earliest)(void) = read_before_libc;
__attribute__((constructor)) static void read_before_main(void) { before_main = time(NULL); }

SCENARIO(before_main) { printf("%ld %ld\n", before_libc, before_main); }

static void print_date(int number) {
    (void)number;
    printf("%ld\n", time(NULL));
}

SCENARIO(in_a_handler_during_a_wait) {
    handle(SIGALRM, print_date);
    alarm(60);
    sleep(3600);
}

SCENARIO(every_function) {
    struct timeval coarse;
    struct timespec fine, by_number;
    struct timex state = {0};
    time_t seconds;
    nanosleep(&(struct timespec){1, 234567891}, NULL);
    CHECK(gettimeofday(&coarse, &(struct timezone){0}) == 0 && time(&seconds) == time(NULL));
    CHECK(timespec_get(&fine, TIME_UTC) == TIME_UTC && adjtimex(&state) >= 0);
    CHECK(syscall(SYS_clock_gettime, CLOCK_REALTIME, &by_number) == 0);
    struct ntptimeval reading;
    CHECK(ntp_gettime(&reading) >= 0 && reading.time.tv_sec == seconds);
    printf("%ld %ld.%ld %ld.%ld %ld.%ld %ld\n", seconds, coarse.tv_sec, coarse.tv_usec, fine.tv_sec,
           fine.tv_nsec, by_number.tv_sec, by_number.tv_nsec, state.time.tv_sec);
}

SCENARIO(every_clock) {
    const clockid_t clocks[] = {
        CLOCK_REALTIME,      CLOCK_REALTIME_COARSE,  CLOCK_TAI,      CLOCK_MONOTONIC,
        CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME, CLOCK_PROCESS_CPUTIME_ID,
        CLOCK_THREAD_CPUTIME_ID,
    };
    for (size_t index = 0; index < sizeof clocks / sizeof *clocks; index++) {
        int64_t before_ns = read_ns(clocks[index]);
        sleep(3600);
        printf("%ld\n", read_ns(clocks[index]) - before_ns);
    }
}

SCENARIO(set_the_date) {
    CHECK(geteuid() != 0);
    const struct timespec first = {2000000000, 0}, second = {2100000000, 0};
    say_result(clock_settime(CLOCK_REALTIME, &first) ?: time(NULL));
    say_result(syscall(SYS_clock_settime, CLOCK_REALTIME, &second) ?: time(NULL));
    say_result(settimeofday(&(struct timeval){2200000000, 0}, NULL) ?: time(NULL));
    struct timex step = {.modes = ADJ_SETOFFSET, .time = {-100, 0}};
    say_result(adjtimex(&step) < 0 ? -1 : time(NULL));
    say_result(clock_settime(CLOCK_REALTIME, &(struct timespec){9000000000, 0}));
    say_result(clock_settime(CLOCK_MONOTONIC, &first));
    say_result(adjtimex(&(struct timex){.modes = ADJ_FREQUENCY}));
    say_result(time(NULL));
}

/*
 * For a live wall that runs at one and a half times real speed and steps by whole seconds. Each
 * date is read between two monotonic times, which bound its offset. Prints by how much the bounds
 * of all reads contradict each other.
 */
SCENARIO(live_reads_fit_one_line) {
    int64_t low_ns = INT64_MIN, high_ns = INT64_MAX, first_ns = 0, last_seconds = 0;
    int steps = 0;
    for (long reads = 0; steps < 5 || reads < 2000000; reads++) {
        int64_t before_ns = read_ns(CLOCK_MONOTONIC) - started_ns;
        int64_t date_ns = read_ns(CLOCK_REALTIME);
        int64_t after_ns = read_ns(CLOCK_MONOTONIC) - started_ns;
        if (after_ns - before_ns > 1000) {
            continue;
        }
        first_ns = first_ns ?: date_ns - before_ns * 3 / 2 - 10 * SECOND - SECOND / 2;
        int64_t most_ns = date_ns - before_ns * 3 / 2 - first_ns;
        int64_t least_ns = date_ns - after_ns * 3 / 2 - first_ns;
        high_ns = most_ns % SECOND < high_ns ? most_ns % SECOND : high_ns;
        low_ns = least_ns % SECOND > low_ns ? least_ns % SECOND : low_ns;
        steps += most_ns / SECOND != last_seconds;
        last_seconds = most_ns / SECOND;
    }
    printf("%ld\n", low_ns - high_ns);
}
