/* `costs read THREADS READS` prints nanoseconds per read. `costs round-trips N` makes N. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_THREADS 64

static long reads;

/* No preload fakes this, and other work on the machine barely moves it. */
static double processor_ns(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
}

static void *read_the_date(void *unused) {
    struct timespec date;
    for (long count = 0; count < reads; count++) {
        clock_gettime(CLOCK_REALTIME, &date);
    }
    return unused;
}

static double time_reads(int count) {
    pthread_t threads[MOST_THREADS];
    double start_ns = processor_ns();
    for (int index = 0; index < count; index++) {
        pthread_create(&threads[index], NULL, read_the_date, NULL);
    }
    for (int index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
    return (processor_ns() - start_ns) / reads / count;
}

static void make_round_trips(long count) {
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
        exit(1);
    }
    if (fork() == 0) {
        close(ends[0]);
        while (read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1) {
        }
        _exit(0);
    }
    for (; count > 0; count--) {
        if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1) {
            exit(1);
        }
    }
    close(ends[0]);
    wait(NULL);
}

int main(int count, char **words) {
    if (count == 4 && strcmp(words[1], "read") == 0 && atoi(words[2]) <= MOST_THREADS) {
        reads = atol(words[3]);
        /* The year shows that the preload under test has taken effect. */
        time_t now = time(NULL);
        printf("%f %d\n", time_reads(atoi(words[2])), gmtime(&now)->tm_year + 1900);
    } else if (count == 3 && strcmp(words[1], "round-trips") == 0) {
        make_round_trips(atol(words[2]));
    } else {
        return 2;
    }
    return 0;
}
