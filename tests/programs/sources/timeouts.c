/* Each way to wait, left to time out after the number of milliseconds in the first argument. */
#include "scenario.h"

#include <aio.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <threads.h>

#define MS atoi(arguments[0])
#define NS (MS * 1000000LL)
#define WITHIN (&(struct timespec[]){to_timespec(NS)}[0])
#define UNTIL(clock) (&(struct timespec[]){to_timespec(read_ns(clock) + NS)}[0])
#define WALL CLOCK_REALTIME
#define STEADY CLOCK_MONOTONIC

SCENARIO(nanosleep) { say_result(nanosleep(WITHIN, NULL)); }
SCENARIO(usleep) { say_result(usleep(MS * 1000U)); }
SCENARIO(thrd_sleep) { say_result(thrd_sleep(WITHIN, NULL)); }
SCENARIO(clock_nanosleep) { say_code(clock_nanosleep(WALL, 0, WITHIN, NULL)); }

static void sleep_until(clockid_t clock) {
    say_code(clock_nanosleep(clock, TIMER_ABSTIME, UNTIL(clock), NULL));
}

SCENARIO(sleep_until_wall) { sleep_until(WALL); }
SCENARIO(sleep_until_monotonic) { sleep_until(STEADY); }
SCENARIO(sleep_until_boottime) { sleep_until(CLOCK_BOOTTIME); }
SCENARIO(sleep_until_tai) { sleep_until(CLOCK_TAI); }

static int silent_pipe(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    return ends[0];
}

#define SILENT (&(struct pollfd){silent_pipe(), POLLIN, 0})

SCENARIO(poll) { say_result(poll(SILENT, 1, MS)); }
SCENARIO(ppoll) { say_result(ppoll(SILENT, 1, WITHIN, NULL)); }

/* A count that the compiler cannot see makes it call the checked form. */
SCENARIO(poll_fortified) { say_result(poll(SILENT, MS > 0, MS)); }
SCENARIO(ppoll_fortified) { say_result(ppoll(SILENT, MS > 0, WITHIN, NULL)); }

static void select_with(int has_mask) {
    int fd = silent_pipe();
    fd_set set;
    sigset_t all;
    struct timeval left = to_timeval(NS);
    FD_ZERO(&set);
    FD_SET(fd, &set);
    sigfillset(&all);
    int result = has_mask ? pselect(fd + 1, &set, NULL, NULL, WITHIN, &all)
                          : select(fd + 1, &set, NULL, NULL, &left);
    SAY("%d, in set: %d, time left: %d", result, FD_ISSET(fd, &set), timerisset(&left));
}

SCENARIO(select) { select_with(0); }
SCENARIO(pselect) { select_with(1); }

static struct epoll_event event;
SCENARIO(epoll_wait) { say_result(epoll_wait(epoll_create1(0), &event, 1, MS)); }
SCENARIO(epoll_pwait) { say_result(epoll_pwait(epoll_create1(0), &event, 1, MS, NULL)); }
SCENARIO(epoll_pwait2) { say_result(epoll_pwait2(epoll_create1(0), &event, 1, WITHIN, NULL)); }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static pthread_mutex_t *locked(void) {
    pthread_mutex_lock(&mutex);
    return &mutex;
}

SCENARIO(cond_timedwait) { say_code(pthread_cond_timedwait(&condition, locked(), UNTIL(WALL))); }

SCENARIO(cond_clockwait) {
    say_code(pthread_cond_clockwait(&condition, locked(), STEADY, UNTIL(STEADY)));
}

SCENARIO(cond_timedwait_monotonic) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, STEADY);
    pthread_cond_init(&condition, &attributes);
    say_code(pthread_cond_timedwait(&condition, locked(), UNTIL(STEADY)));
}

SCENARIO(mutex_timedlock) { say_code(pthread_mutex_timedlock(locked(), UNTIL(WALL))); }
SCENARIO(mutex_clocklock) { say_code(pthread_mutex_clocklock(locked(), STEADY, UNTIL(STEADY))); }

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;

static void *hold_locks(void *unused) {
    pthread_rwlock_wrlock(&rwlock);
    locked();
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static pthread_t start_holder(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(hold_locks, NULL);
    pthread_barrier_wait(&barrier);
    return thread;
}

#define HELD (start_holder(), &rwlock)

SCENARIO(rwlock_timedrdlock) { say_code(pthread_rwlock_timedrdlock(HELD, UNTIL(WALL))); }
SCENARIO(rwlock_timedwrlock) { say_code(pthread_rwlock_timedwrlock(HELD, UNTIL(WALL))); }
SCENARIO(rwlock_clockrdlock) { say_code(pthread_rwlock_clockrdlock(HELD, STEADY, UNTIL(STEADY))); }
SCENARIO(rwlock_clockwrlock) { say_code(pthread_rwlock_clockwrlock(HELD, STEADY, UNTIL(STEADY))); }
SCENARIO(timedjoin) { say_code(pthread_timedjoin_np(start_holder(), NULL, UNTIL(WALL))); }

SCENARIO(mutex_with_priority_inheritance) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutex, &attributes);
    start_holder();
    say_code(pthread_mutex_timedlock(&mutex, UNTIL(WALL)));
}

SCENARIO(c11_locks) {
    mtx_t lock;
    cnd_t changed;
    mtx_init(&lock, mtx_timed);
    cnd_init(&changed);
    mtx_lock(&lock);
    struct timespec half = to_timespec(read_ns(WALL) + NS / 2), end = *UNTIL(WALL);
    int waited = cnd_timedwait(&changed, &lock, &half);
    int took = mtx_timedlock(&lock, &end);
    SAY("%d %d", waited, took);
}

static sem_t semaphore;
#define EMPTY (sem_init(&semaphore, 0, 0), &semaphore)

SCENARIO(sem_timedwait) { say_result(sem_timedwait(EMPTY, UNTIL(WALL))); }
SCENARIO(sem_clockwait) { say_result(sem_clockwait(EMPTY, STEADY, UNTIL(STEADY))); }

SCENARIO(semtimedop) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    say_result(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, WITHIN));
    semctl(set, 0, IPC_RMID);
}

static mqd_t open_queue(void) {
    char name[32];
    struct mq_attr size = {.mq_maxmsg = 1, .mq_msgsize = 1};
    snprintf(name, sizeof name, "/tickline-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600, &size);
    CHECK(queue >= 0 && mq_unlink(name) == 0);
    return queue;
}

static char bytes[1 << 22];
SCENARIO(mq_timedreceive) { say_result(mq_timedreceive(open_queue(), bytes, 1, NULL, UNTIL(WALL))); }

SCENARIO(mq_timedsend) {
    mqd_t queue = open_queue();
    mq_send(queue, bytes, 1, 0);
    say_result(mq_timedsend(queue, bytes, 1, 0, UNTIL(WALL)));
}

SCENARIO(sigtimedwait_for_any_signal) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    say_result(sigtimedwait(&all, NULL, WITHIN));
}

SCENARIO(aio_suspend) {
    static struct aiocb request = {.aio_buf = bytes, .aio_nbytes = 1};
    request.aio_fildes = silent_pipe();
    CHECK(aio_read(&request) == 0);
    say_result(aio_suspend((const struct aiocb *[]){&request}, 1, WITHIN));
}

static uint32_t word;
SCENARIO(futex) { say_result(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, WITHIN)); }

SCENARIO(futex_until_monotonic) {
    say_result(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, UNTIL(STEADY), NULL, ~0));
}

SCENARIO(futex_until_wall) {
    int operation = FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME;
    say_result(syscall(SYS_futex, &word, operation, 0, UNTIL(WALL), NULL, ~0));
}

SCENARIO(nanosleep_by_number) { say_result(syscall(SYS_nanosleep, WITHIN, NULL)); }
SCENARIO(ppoll_by_number) { say_result(syscall(SYS_ppoll, SILENT, 1, WITHIN, NULL, 8)); }
SCENARIO(pselect_by_number) { say_result(syscall(SYS_pselect6, 0, NULL, NULL, NULL, WITHIN, NULL)); }
SCENARIO(sigtimedwait_by_number) { say_result(syscall(SYS_rt_sigtimedwait, bytes, NULL, WITHIN, 8)); }

SCENARIO(timer_by_number) {
    int timer;
    sigset_t set = block(SIGALRM);
    CHECK(syscall(SYS_timer_create, STEADY, NULL, &timer) == 0);
    CHECK(syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value = *WITHIN}, NULL) == 0);
    say_result(sigwaitinfo(&set, NULL));
}

static int with_timeout(int fd, int option) {
    struct timeval timeout = to_timeval(NS);
    CHECK(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout) == 0);
    return fd;
}

static int silent_socket(int option) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    return with_timeout(ends[0], option);
}

static int full_socket(void) {
    int fd = silent_socket(SO_SNDTIMEO);
    while (send(fd, bytes, sizeof bytes, MSG_DONTWAIT) > 0) {
    }
    return fd;
}

static struct iovec one_byte = {bytes, 1};
static struct msghdr message = {.msg_iov = &one_byte, .msg_iovlen = 1};

SCENARIO(socket_read) { say_result(read(silent_socket(SO_RCVTIMEO), bytes, 1)); }
SCENARIO(socket_read_fortified) { say_result(read(silent_socket(SO_RCVTIMEO), bytes, MS)); }
SCENARIO(socket_readv) { say_result(readv(silent_socket(SO_RCVTIMEO), &one_byte, 1)); }
SCENARIO(socket_recv) { say_result(recv(dup(silent_socket(SO_RCVTIMEO)), bytes, 1, 0)); }
SCENARIO(socket_recvmsg) { say_result(recvmsg(silent_socket(SO_RCVTIMEO), &message, 0)); }
SCENARIO(socket_write) { say_result(write(full_socket(), bytes, 1)); }
SCENARIO(socket_sendmsg) { say_result(sendmsg(full_socket(), &message, 0)); }

SCENARIO(socket_send_in_part) {
    ssize_t sent = send(silent_socket(SO_SNDTIMEO), bytes, sizeof bytes, 0);
    SAY("in part: %d", sent > 0 && sent < (ssize_t)sizeof bytes);
}

SCENARIO(socket_accept) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0);
    say_result(accept(with_timeout(fd, SO_RCVTIMEO), NULL, NULL));
}

SCENARIO(socket_connect_to_a_full_backlog) {
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr address = {AF_UNIX, {0}};
    socklen_t len = sizeof address;
    CHECK(bind(server, &address, sizeof(sa_family_t)) == 0 && listen(server, 0) == 0);
    CHECK(getsockname(server, &address, &len) == 0);
    CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, len) == 0);
    say_result(connect(with_timeout(socket(AF_UNIX, SOCK_STREAM, 0), SO_SNDTIMEO), &address, len));
}
