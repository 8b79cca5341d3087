/* A program made of named scenarios. `PROGRAM NAME` runs one, and `PROGRAM` lists them. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define HOUR (3600 * SECOND)

static struct {
    const char *name;
    void (*run)(void);
} scenarios[64];
static int scenario_count;
static int64_t started_ns;
/* What follows the scenario's name. */
static char **arguments;

#define SCENARIO(scenario)                                           \
    static void run_##scenario(void);                                \
    __attribute__((constructor)) static void list_##scenario(void) { \
        scenarios[scenario_count].name = #scenario;                  \
        scenarios[scenario_count++].run = run_##scenario;            \
    }                                                                \
    static void run_##scenario(void)

#define CHECK(condition)                                                        \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "line %d: %s failed: %m\n", __LINE__, #condition); \
            exit(1);                                                            \
        }                                                                       \
    } while (0)

static inline int64_t read_ns(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec to_timespec(int64_t ns) {
    return (struct timespec){ns / SECOND, ns % SECOND};
}

static inline struct timeval to_timeval(int64_t ns) {
    return (struct timeval){ns / SECOND, ns % SECOND / 1000};
}

/* Prints a line that starts with the seconds since the scenario began, to the nanosecond. */
#define SAY(format, ...) \
    printf("%.13g " format "\n", (read_ns(CLOCK_MONOTONIC) - started_ns) / 1e9, ##__VA_ARGS__)

/* For a call that fails with -1 and `errno`. */
static inline void say_result(long result) {
    if (result < 0) {
        const char *name = strerrorname_np(errno);
        SAY("%s", name);
    } else {
        SAY("%ld", result);
    }
}

/* For a call that gives an error number. */
static inline void say_code(int code) { SAY("%s", code ? strerrorname_np(code) : "0"); }

static inline void handle(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline void do_nothing(int number) { (void)number; }

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static inline sigset_t block(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int index = 0; index < scenario_count; index++) {
        if (count < 2) {
            puts(scenarios[index].name);
        } else if (strcmp(words[1], scenarios[index].name) == 0) {
            arguments = words + 2;
            started_ns = read_ns(CLOCK_MONOTONIC);
            scenarios[index].run();
            return 0;
        }
    }
    return count < 2 ? 0 : 2;
}
