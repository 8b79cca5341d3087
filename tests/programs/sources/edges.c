/* The edges of each call's contract. What a scenario prints must not depend on whose time it is. */
#include "scenario.h"

#include <aio.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#define MS 1000000
#define TIME(seconds, ns) (&(struct timespec){seconds, ns})
#define SETTING(first, period) (&(struct itimerspec){{period, 0}, {first, 0}})

/* Prints the call, its result and `errno`, which starts as one that no call here gives. */
#define SHOW(call)                                                      \
    do {                                                                \
        errno = EDOM;                                                   \
        long result = (call);                                           \
        printf("%s = %ld, %s\n", #call, result, strerrorname_np(errno)); \
    } while (0)

#define SOON(clock) (&(struct timespec[]){to_timespec(read_ns(clock) + 2 * MS)}[0])

SCENARIO(sleeps) {
    struct timespec left = {7, 7};
    SHOW(nanosleep(TIME(0, 0), &left));
    SHOW(nanosleep(TIME(0, MS), &left));
    SHOW(nanosleep(TIME(-1, 0), &left));
    SHOW(nanosleep(TIME(0, -1), &left));
    SHOW(nanosleep(TIME(0, SECOND), &left));
    SHOW(nanosleep(NULL, &left));
    SHOW(left.tv_sec);
    SHOW(sleep(0));
    SHOW(usleep(0));
    const clockid_t clocks[] = {CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_REALTIME_COARSE,
                                CLOCK_THREAD_CPUTIME_ID, CLOCK_BOOTTIME, CLOCK_TAI, 99};
    for (size_t index = 0; index < sizeof clocks / sizeof *clocks; index++) {
        SHOW(clock_nanosleep(clocks[index], 0, TIME(0, MS), NULL));
        SHOW(clock_nanosleep(clocks[index], TIMER_ABSTIME, TIME(0, 0), NULL));
    }
    SHOW(clock_gettime(99, &left));
    SHOW(timespec_get(&left, 99));
}

static void interrupt_soon(int flags) {
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = flags}, 0) == 0);
    ualarm(3000, 3000);
}

static void show_interruptions(void) {
    struct timespec left = {7, 7}, far = {INT64_MAX, 0};
    struct timeval coarse = {100, 0};
    struct epoll_event event;
    uint32_t word = 0;
    sem_t semaphore;
    sigset_t none;
    sem_init(&semaphore, 0, 0);
    sigemptyset(&none);
    SHOW(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &far, &left));
    SHOW(left.tv_sec);
    SHOW(nanosleep(TIME(100, 0), &left));
    SHOW(left.tv_sec > 50 && left.tv_sec <= 100);
    SHOW(sleep(100) > 50);
    SHOW(usleep(100000000));
    SHOW(poll(NULL, 0, INT32_MAX));
    SHOW(select(0, NULL, NULL, NULL, &coarse));
    SHOW(coarse.tv_sec > 50 && coarse.tv_sec <= 100);
    SHOW(epoll_wait(epoll_create1(0), &event, 1, INT32_MAX));
    SHOW(sem_timedwait(&semaphore, &far));
    SHOW(sigtimedwait(&none, NULL, &far));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &far));
}

SCENARIO(interruptions) { interrupt_soon(0), show_interruptions(); }
SCENARIO(interruptions_despite_restart) { interrupt_soon(SA_RESTART), show_interruptions(); }

SCENARIO(polls) {
    int ready = eventfd(1, 0), silent = eventfd(0, 0), epoll = epoll_create1(0);
    struct pollfd fds[] = {{silent, POLLIN, -1}, {99, POLLIN, 0}};
    struct epoll_event event;
    SHOW(poll(fds, 1, 1));
    SHOW(poll(fds, 2, 100000));
    SHOW(fds[0].revents * 100 + fds[1].revents);
    SHOW(ppoll(fds, 1, TIME(0, SECOND), NULL));
    SHOW(epoll_wait(epoll, &event, 0, 1));
    SHOW(epoll_wait(ready, &event, 1, 1));
    SHOW(epoll_pwait2(epoll, &event, 1, TIME(-1, 0), NULL));
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ready, &set);
    FD_SET(silent, &set);
    SHOW(select(-1, &set, NULL, NULL, &(struct timeval){1, 0}));
    SHOW(select(silent + 1, &set, NULL, NULL, &(struct timeval){0, -1}));
    SHOW(select(silent + 1, &set, NULL, NULL, &(struct timeval){0, 5000000}));
    SHOW(FD_ISSET(ready, &set) * 10 + FD_ISSET(silent, &set));
    close(ready);
    SHOW(select(silent + 1, &set, NULL, NULL, &(struct timeval){1, 0}));
    struct timespec left = {0, MS};
    SHOW(syscall(SYS_ppoll, NULL, 0, &left, NULL, 8));
    SHOW(left.tv_nsec);
}

SCENARIO(masks) {
    sigset_t all, none, after;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct pollfd signals = {signalfd(-1, &all, 0), POLLIN, 0};
    SHOW(poll(&signals, 1, 2));
    handle(SIGUSR1, do_nothing);
    raise(SIGUSR1);
    SHOW(poll(&signals, 1, 100000));
    SHOW(ppoll(&(struct pollfd){eventfd(0, 0), POLLIN, 0}, 1, TIME(100, 0), &none));
    raise(SIGUSR1);
    SHOW(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, 100000, &none));
    sigprocmask(SIG_BLOCK, NULL, &after);
    SHOW(sigismember(&after, SIGUSR1));
}

static void *lock_and_end(void *mutex) { return pthread_mutex_lock(mutex), NULL; }

SCENARIO(locks) {
    pthread_mutex_t mutex, robust;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&mutex, &attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    SHOW(pthread_cond_timedwait(&condition, &mutex, SOON(CLOCK_REALTIME)));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_BOOTTIME, SOON(CLOCK_BOOTTIME)));
    SHOW(pthread_mutex_timedlock(&mutex, TIME(0, 0)));
    SHOW(pthread_mutex_timedlock(&mutex, SOON(CLOCK_REALTIME)));
    SHOW(pthread_cond_timedwait(&condition, &mutex, TIME(0, 0)));
    SHOW(pthread_cond_timedwait(&condition, &mutex, TIME(0, SECOND)));
    SHOW(pthread_cond_timedwait(&condition, &mutex, SOON(CLOCK_REALTIME)));
    SHOW(pthread_mutex_unlock(&mutex));
    pthread_join(start_thread(lock_and_end, &robust), NULL);
    SHOW(pthread_mutex_timedlock(&robust, SOON(CLOCK_REALTIME)));
    SHOW(pthread_timedjoin_np(pthread_self(), NULL, SOON(CLOCK_REALTIME)));
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    SHOW(pthread_rwlock_timedrdlock(&rwlock, SOON(CLOCK_REALTIME)));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, SOON(CLOCK_REALTIME)));
    SHOW(pthread_rwlock_timedrdlock(&rwlock, SOON(CLOCK_REALTIME)));
    sem_t semaphore;
    sem_init(&semaphore, 0, 1);
    SHOW(sem_timedwait(&semaphore, TIME(0, 0)));
    SHOW(sem_timedwait(&semaphore, TIME(0, 0)));
    SHOW(sem_timedwait(&semaphore, TIME(0, -1)));
    SHOW(sem_clockwait(&semaphore, CLOCK_TAI, SOON(CLOCK_TAI)));
}

SCENARIO(no_time_at_all) {
    uint32_t words[2] = {0};
    SHOW(syscall(SYS_futex, words, FUTEX_WAIT, 0, TIME(0, 0)));
    SHOW(syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 1, TIME(0, 0)));
    SHOW(syscall(SYS_futex, (char *)words + 1, FUTEX_WAIT, 0, TIME(0, 0)));
    SHOW(syscall(SYS_futex, NULL, FUTEX_WAIT, 0, TIME(0, 0)));
    int set = semget(IPC_PRIVATE, 1, 0600);
    SHOW(semtimedop(set, &(struct sembuf){0, 1, 0}, 1, TIME(0, 0)));
    SHOW(semtimedop(set, &(struct sembuf){0, -2, 0}, 1, TIME(0, 0)));
    SHOW(semtimedop(set, NULL, 0, TIME(0, 0)));
    semctl(set, 0, IPC_RMID);
    SHOW(aio_suspend((const struct aiocb *[]){NULL}, 1, TIME(0, 0)));
}

SCENARIO(interval_timers) {
    struct itimerval old;
    SHOW(alarm(UINT32_MAX));
    SHOW(alarm(0) > INT32_MAX);
    SHOW(ualarm(1000000, 0));
    SHOW(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000000}}, NULL));
    SHOW(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {-1, 0}}, NULL));
    SHOW(setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = {5, 0}}, NULL));
    SHOW(getitimer(ITIMER_REAL, &old) ?: old.it_interval.tv_sec);
    SHOW(getitimer(ITIMER_REAL, NULL));
}

SCENARIO(posix_timers) {
    timer_t timer;
    struct itimerspec old;
    sigset_t set = block(SIGALRM);
    SHOW(timer_create(CLOCK_MONOTONIC_RAW, NULL, &timer));
    SHOW(timer_create(CLOCK_REALTIME, NULL, &timer));
    SHOW(timer_settime(timer, 0, SETTING(-1, 0), NULL));
    SHOW(timer_settime(timer, 0, SETTING(1, -1), NULL));
    SHOW(timer_settime(timer, TIMER_ABSTIME, SETTING(INT64_MAX, 5), NULL));
    SHOW(timer_settime(timer, TIMER_ABSTIME, SETTING(0, 7), &old) ?: old.it_interval.tv_sec);
    SHOW(timer_gettime(timer, &old) ?: old.it_interval.tv_sec + old.it_value.tv_sec);
    SHOW(timer_settime(timer, TIMER_ABSTIME, SETTING(time(NULL) - 3500, 1000), NULL));
    siginfo_t info;
    SHOW(sigwaitinfo(&set, &info));
    SHOW(info.si_overrun * 10 + timer_getoverrun(timer));
    SHOW(timer_delete(timer));
    SHOW(timer_delete(timer));
    SHOW(timer_gettime(timer, &old));
}

SCENARIO(timer_descriptors) {
    int fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK);
    struct itimerspec old;
    uint64_t count;
    SHOW(timerfd_settime(fd, 64, SETTING(1, 0), NULL));
    SHOW(timerfd_settime(fd, 0, SETTING(-1, 0), NULL));
    SHOW(timerfd_settime(eventfd(0, 0), 0, SETTING(1, 0), NULL));
    SHOW(timerfd_settime(fd, TFD_TIMER_ABSTIME, SETTING(0, 7), NULL));
    SHOW(timerfd_gettime(fd, &old) ?: old.it_interval.tv_sec);
    SHOW(timerfd_settime(fd, TFD_TIMER_ABSTIME, SETTING(time(NULL) - 3500, 1000), NULL));
    SHOW(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1));
    SHOW(read(fd, &count, 4));
    SHOW(read(fd, &count, 8) < 0 ? 0 : count);
    SHOW(read(fd, &count, 8));
    SHOW(timerfd_settime(fd, TFD_TIMER_ABSTIME, SETTING(1, 0), &old) ?: old.it_interval.tv_sec);
    SHOW(timerfd_settime(fd, 0, SETTING(INT64_MAX, 0), NULL));
    SHOW(read(fd, &count, 8));
}

static void *wait_with_a_cancellation_pending(void *way) {
    sem_t semaphore;
    sem_init(&semaphore, 0, 1);
    pthread_cancel(pthread_self());
    switch ((intptr_t)way) {
    case 0: return usleep(100000000), NULL;
    case 1: return poll(&(struct pollfd){1, POLLOUT, 0}, 1, 1000), NULL;
    case 2: return select(0, NULL, NULL, NULL, &(struct timeval){100, 0}), NULL;
    case 3: return sem_timedwait(&semaphore, TIME(INT64_MAX, 0)), NULL;
    case 4: return pthread_mutex_timedlock(&(pthread_mutex_t){0}, TIME(INT64_MAX, 0)), NULL;
    default: return alarm(100), NULL;
    }
}

SCENARIO(cancellation_points) {
    for (intptr_t way = 0; way < 6; way++) {
        void *end;
        pthread_join(start_thread(wait_with_a_cancellation_pending, (void *)way), &end);
        SHOW(end == PTHREAD_CANCELED);
    }
}
