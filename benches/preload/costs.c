/* `costs CALL THREADS COUNT` makes a call many times, and prints its cost and the year. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_THREADS 1000
#define REPEAT for (long done = 0; done < count; done++)
#define CHECK(condition) ((condition) ? (void)0 : abort())

static long count;

/* No preload fakes this, and other work on the machine barely moves it. */
static double processor_ns(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
}

static void read_clock(void) {
    struct timespec date;
    REPEAT clock_gettime(CLOCK_REALTIME, &date);
}

static void read_time_of_day(void) {
    struct timeval date;
    REPEAT gettimeofday(&date, NULL);
}

static void read_seconds(void) { REPEAT time(NULL); }

static void poll_ready(void) {
    struct pollfd ready = {eventfd(1, 0), POLLIN, 0};
    REPEAT CHECK(poll(&ready, 1, 1000) == 1);
}

static void select_ready(void) {
    int fd = eventfd(1, 0);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    REPEAT CHECK(select(fd + 1, &set, NULL, NULL, &(struct timeval){1, 0}) == 1);
}

static void epoll_ready(void) {
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
    REPEAT CHECK(epoll_wait(epoll, &event, 1, 1000) == 1);
}

static void lock_free_mutex(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec end = {time(NULL) + 3600, 0};
    REPEAT CHECK(pthread_mutex_timedlock(&mutex, &end) == 0 && pthread_mutex_unlock(&mutex) == 0);
}

static void sleep_briefly(void) { REPEAT CHECK(usleep(1000) == 0); }

static void make_round_trips(void) {
    int ends[2];
    char byte = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0) {
        close(ends[0]);
        while (read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1) {
        }
        _exit(0);
    }
    REPEAT CHECK(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1);
    close(ends[0]);
    wait(NULL);
}

static const struct call {
    const char *name;
    void (*repeat)(void);
} calls[] = {
    {"clock_gettime", read_clock},  {"gettimeofday", read_time_of_day},
    {"time", read_seconds},         {"poll", poll_ready},
    {"select", select_ready},       {"epoll_wait", epoll_ready},
    {"timedlock", lock_free_mutex}, {"usleep", sleep_briefly},
    {"round-trip", make_round_trips},
};

static void *run(void *call) {
    ((const struct call *)call)->repeat();
    return NULL;
}

static double time_each_ns(const struct call *call, int thread_count) {
    pthread_t threads[MOST_THREADS];
    double start_ns = processor_ns();
    for (int index = 0; index < thread_count; index++) {
        CHECK(pthread_create(&threads[index], NULL, run, (void *)call) == 0);
    }
    for (int index = 0; index < thread_count; index++) {
        pthread_join(threads[index], NULL);
    }
    return (processor_ns() - start_ns) / count / thread_count;
}

int main(int word_count, char **words) {
    for (size_t index = 0; word_count == 4 && index < sizeof calls / sizeof *calls; index++) {
        if (strcmp(words[1], calls[index].name) == 0 && atoi(words[2]) <= MOST_THREADS) {
            count = atol(words[3]);
            /* The year shows that the preload under test has taken effect. */
            time_t now = time(NULL);
            int year = gmtime(&now)->tm_year + 1900;
            printf("%f %d\n", time_each_ns(&calls[index], atoi(words[2])), year);
            return 0;
        }
    }
    return 2;
}
