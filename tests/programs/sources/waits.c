/* Waits that end early, late or never, and the circumstances that the preload has to survive. */
#include "scenario.h"

#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void wait_for_condition(int64_t duration_ns) {
    struct timespec end = to_timespec(read_ns(CLOCK_REALTIME) + duration_ns);
    pthread_mutex_lock(&mutex);
    say_code(pthread_cond_timedwait(&condition, &mutex, &end));
}

static void *signal_after_a_minute(void *unused) {
    sleep(60);
    pthread_cond_signal(&condition);
    return unused;
}

SCENARIO(condition_signalled) {
    start_thread(signal_after_a_minute, NULL);
    wait_for_condition(HOUR);
}

SCENARIO(condition_for_an_hour) {
    struct timespec end = to_timespec(read_ns(CLOCK_REALTIME) + HOUR);
    pthread_mutex_lock(&mutex);
    SAY("waiting");
    say_code(pthread_cond_timedwait(&condition, &mutex, &end));
}

SCENARIO(sleep_until_date) {
    struct timespec date = {atol(arguments[0]), 0};
    SAY("waiting");
    say_code(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &date, NULL));
}

SCENARIO(select_answered) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        sleep(60);
        _exit(0);
    }
    close(ends[1]);
    fd_set set;
    struct timeval left = {3600, 0};
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    int ready = select(ends[0] + 1, &set, NULL, NULL, &left);
    SAY("%d ready, %ld left", ready, left.tv_sec);
}

SCENARIO(interrupted_by_a_signal) {
    handle(SIGALRM, do_nothing);
    alarm(10);
    unsigned left = sleep(3600);
    SAY("%u left", left);
    alarm(10);
    say_result(poll(NULL, 0, 3600000));
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    struct timespec end = to_timespec(read_ns(CLOCK_REALTIME) + HOUR);
    alarm(10);
    say_result(sem_timedwait(&semaphore, &end));
}

SCENARIO(past_and_invalid_timeouts) {
    struct timespec past = {1, 0}, invalid = {0, SECOND}, negative = {-1, 0};
    say_code(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &past, NULL));
    say_result(nanosleep(&invalid, NULL));
    say_result(ppoll(NULL, 0, &negative, NULL));
    wait_for_condition(-HOUR);
}

SCENARIO(sleep_for_ever) {
    handle(SIGALRM, do_nothing);
    alarm(5);
    say_result(nanosleep(&(struct timespec){INT64_MAX, SECOND - 1}, NULL));
}

static void sleep_in_handler(int number) {
    (void)number;
    sleep(100);
    SAY("handler slept");
}

SCENARIO(wait_inside_a_handler) {
    handle(SIGALRM, sleep_in_handler);
    alarm(10);
    wait_for_condition(50 * SECOND);
}

static jmp_buf escape;
static void jump_out(int number) { longjmp(escape, number); }

/* This and the next scenario then pause, so that the test can look for a deadline left behind. */
SCENARIO(jump_out_of_a_wait) {
    handle(SIGALRM, jump_out);
    alarm(10);
    SAY("waiting");
    if (setjmp(escape) == 0) {
        sleep(20);
    }
    SAY("jumped");
    say_result(pause());
}

static void say_cancelled(void *unused) {
    (void)unused;
    SAY("cancelled");
}

static void *wait_to_be_cancelled(void *uses_condition) {
    pthread_cleanup_push(say_cancelled, NULL);
    uses_condition ? wait_for_condition(HOUR) : (void)sleep(3600);
    pthread_cleanup_pop(0);
    return NULL;
}

SCENARIO(cancel_waiting_threads) {
    SAY("waiting");
    for (intptr_t uses_condition = 0; uses_condition < 2; uses_condition++) {
        pthread_t thread = start_thread(wait_to_be_cancelled, (void *)uses_condition);
        void *result;
        sleep(5);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    say_result(pause());
}

SCENARIO(block_and_reset_every_signal) {
    sigset_t all, after;
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
        sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    }
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    say_result(sleep(3600));
    wait_for_condition(HOUR);
    sigprocmask(SIG_SETMASK, NULL, &after);
    SAY("still blocked: %d %d", sigismember(&after, SIGTERM), sigismember(&after, SIGRTMAX));
}

SCENARIO(own_use_of_the_highest_signal) {
    handle(SIGRTMAX, sleep_in_handler);
    raise(SIGRTMAX);
}

static void *sleep_and_say(void *seconds) {
    sleep((intptr_t)seconds);
    SAY("woke");
    return NULL;
}

SCENARIO(many_threads) {
    pthread_t threads[50];
    for (intptr_t index = 0; index < 50; index++) {
        threads[index] = start_thread(sleep_and_say, (void *)(50 - index));
    }
    for (int index = 0; index < 50; index++) {
        pthread_join(threads[index], NULL);
    }
}

/* The kernel sleeps a moment even on a timeout of zero, which must not let the hour pass. */
SCENARIO(timeouts_beside_a_sleeper) {
    uint32_t word = 0;
    int set = semget(IPC_PRIVATE, 1, 0600);
    start_thread(sleep_and_say, (void *)3600);
    pthread_mutex_lock(&mutex);
    for (int round = 0; round < 200; round++) {
        struct timespec duration = {round % 2, 0};
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &duration);
        semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &duration);
        struct timespec end = to_timespec(read_ns(CLOCK_REALTIME) + round % 2 * SECOND);
        pthread_cond_timedwait(&condition, &mutex, &end);
    }
    say_result(semctl(set, 0, IPC_RMID));
}

SCENARIO(end_by_ending_each_thread) {
    alarm(3600);
    start_thread(sleep_and_say, (void *)5);
    SAY("waiting");
    pthread_exit(NULL);
}

SCENARIO(spin_on_the_clock) {
    while (read_ns(CLOCK_MONOTONIC) - started_ns < 60 * SECOND) {
    }
    puts("a minute passed");
}

static unsigned char sent[1 << 22], received[sizeof sent];

static void *receive_slowly(void *fd) {
    for (size_t done = 0; done < sizeof received; done += sizeof received / 4) {
        sleep(1);
        CHECK(recv((intptr_t)fd, received + done, sizeof received / 4, MSG_WAITALL) ==
              sizeof received / 4);
    }
    return NULL;
}

/* Nobody advances for a while, so the preload's real timer interrupts the write. */
SCENARIO(long_write_within_its_timeout) {
    int ends[2];
    struct timeval timeout = {10, 0};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    for (size_t index = 0; index < sizeof sent; index++) {
        sent[index] = index % 251;
    }
    SAY("waiting");
    pthread_t reader = start_thread(receive_slowly, (void *)(intptr_t)ends[1]);
    struct iovec halves[] = {{sent, sizeof sent / 2}, {sent + sizeof sent / 2, sizeof sent / 2}};
    say_result(writev(ends[0], halves, 2));
    pthread_join(reader, NULL);
    SAY("same bytes: %d", memcmp(sent, received, sizeof sent) == 0);
}

SCENARIO(short_socket_timeout) {
    int ends[2];
    struct timeval timeout = {0, 100000};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    SAY("waiting");
    say_result(read(ends[0], received, 1));
}

static void *answer_each_pair(void *server) {
    char request[2];
    int fd = accept((intptr_t)server, NULL, NULL);
    while (recv(fd, request, 2, MSG_WAITALL) == 2 && write(fd, "!", 1) == 1) {
    }
    return NULL;
}

SCENARIO(requests_in_two_writes) {
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t len = sizeof address;
    CHECK(bind(server, &address, len) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, &address, &len) == 0 && connect(client, &address, len) == 0);
    int no_delay = 0, timeouts = 0;
    len = sizeof no_delay;
    CHECK(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &no_delay, len) == 0);
    start_thread(answer_each_pair, (void *)(intptr_t)server);
    for (int request = 0; request < 200; request++) {
        CHECK(write(client, "a", 1) == 1 && write(client, "b", 1) == 1);
        timeouts += poll(&(struct pollfd){client, POLLIN, 0}, 1, 1000) == 0;
        CHECK(read(client, received, 1) == 1);
    }
    CHECK(getsockopt(client, IPPROTO_TCP, TCP_NODELAY, &no_delay, &len) == 0);
    SAY("%d timeouts, no delay: %d", timeouts, no_delay);
}

/* A system call made without libc does not pass through the preload. */
SCENARIO(real_wait_behind_libc) {
    long result;
    struct timespec duration = {100, 0};
#ifdef __x86_64__
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(SYS_nanosleep), "D"(&duration), "S"(0)
                     : "rcx", "r11", "memory");
#else
    register long x8 __asm__("x8") = SYS_nanosleep, x0 __asm__("x0") = (long)&duration,
                     x1 __asm__("x1") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1) : "memory");
    result = x0;
#endif
    say_result(result);
}
