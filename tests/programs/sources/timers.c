/* Timers that the kernel holds. */
#include "scenario.h"

#include <semaphore.h>
#include <spawn.h>
#include <sys/timerfd.h>

static struct itimerspec setting(int64_t first_ns, int64_t period_ns) {
    return (struct itimerspec){to_timespec(period_ns), to_timespec(first_ns)};
}

SCENARIO(alarm) {
    handle(SIGALRM, do_nothing);
    alarm(7200);
    sleep(100);
    unsigned left = alarm(3500);
    SAY("%u left", left);
    say_result(pause());
    alarm(5);
    alarm(0);
    say_result(sleep(10));
}

SCENARIO(setitimer) {
    sigset_t set = block(SIGALRM);
    struct itimerval timer = {to_timeval(HOUR), to_timeval(SECOND / 2)};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
    for (int tick = 0; tick < 3; tick++) {
        siginfo_t info;
        sigwaitinfo(&set, &info);
        SAY("from the kernel: %d", info.si_code == SI_KERNEL);
    }
    sleep(600);
    CHECK(getitimer(ITIMER_REAL, &timer) == 0);
    SAY("%ld left of %ld", timer.it_value.tv_sec, timer.it_interval.tv_sec);
}

SCENARIO(cpu_timer_stays_real) {
    static const struct itimerval soon = {.it_value = {0, 10000}};
    sigset_t pending = block(SIGPROF);
    CHECK(setitimer(ITIMER_PROF, &soon, NULL) == 0);
    do {
        sigpending(&pending);
    } while (!sigismember(&pending, SIGPROF));
    /* The timer goes by this clock, which counts whole ticks and can be ahead of the exact one. */
    const clockid_t own_sampled_time = -8;
    SAY("used 10 ms: %d", read_ns(own_sampled_time) >= SECOND / 100);
}

SCENARIO(alarm_is_not_inherited) {
    handle(SIGALRM, do_nothing);
    alarm(10);
    if (fork() == 0) {
        say_result(sleep(20));
        alarm(5);
        say_result(pause());
        _exit(0);
    }
    say_result(pause());
    wait(NULL);
}

SCENARIO(alarm_survives_exec) {
    alarm(60);
    sleep(10);
    execlp("bash", "bash", "-c",
           "trap 'date +%T; echo ${TICKLINE_TIMER-unset}; kill $!; exit' ALRM; sleep 3600 & wait",
           NULL);
}

static timer_t create_timer(clockid_t clock, struct sigevent event) {
    timer_t timer;
    CHECK(timer_create(clock, &event, &timer) == 0);
    return timer;
}

static const struct sigevent by_signal = {.sigev_signo = SIGUSR1, .sigev_value.sival_int = 42};

SCENARIO(posix_timer) {
    sigset_t set = block(SIGUSR1);
    timer_t timer = create_timer(CLOCK_MONOTONIC, by_signal);
    struct itimerspec when = setting(HOUR, 60 * SECOND);
    siginfo_t info;
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
    sigwaitinfo(&set, &info);
    SAY("from a timer: %d, value %d", info.si_code == SI_TIMER, info.si_value.sival_int);
    sleep(190);
    sigwaitinfo(&set, &info);
    CHECK(timer_gettime(timer, &when) == 0);
    SAY("%d and %d overruns, %ld left", timer_getoverrun(timer), info.si_overrun,
        when.it_value.tv_sec);
    CHECK(timer_delete(timer) == 0);
    say_result(sigtimedwait(&set, NULL, &(struct timespec){100, 0}));
}

SCENARIO(posix_timer_for_one_thread) {
    sigset_t set = block(SIGUSR1);
    struct sigevent event = {.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_THREAD_ID};
    struct itimerspec when = setting(60 * SECOND, 60 * SECOND);
    siginfo_t info;
    event._sigev_un._tid = gettid();
    CHECK(timer_settime(create_timer(CLOCK_BOOTTIME, event), 0, &when, NULL) == 0);
    sleep(610);
    for (int tick = 0; tick < 2; tick++) {
        sigwaitinfo(&set, &info);
        SAY("%d overruns", info.si_overrun);
    }
}

static sem_t notified;
static void notify(union sigval value) { sem_post(value.sival_ptr); }

SCENARIO(posix_timer_with_a_thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &notified};
    struct itimerspec when = setting(HOUR, HOUR);
    event.sigev_notify_function = notify;
    sem_init(&notified, 0, 0);
    CHECK(timer_settime(create_timer(CLOCK_REALTIME, event), 0, &when, NULL) == 0);
    say_result(sem_wait(&notified));
    say_result(sem_wait(&notified));
}

SCENARIO(posix_timer_for_a_date) {
    sigset_t set = block(SIGUSR1);
    struct itimerspec when = setting(atol(arguments[0]) * SECOND, 0);
    CHECK(timer_settime(create_timer(CLOCK_REALTIME, by_signal), TIMER_ABSTIME, &when, NULL) == 0);
    SAY("waiting");
    say_code(sigwaitinfo(&set, NULL) == SIGUSR1 ? 0 : errno);
}

static int arm(int fd, int flags, int64_t first_ns, int64_t period_ns) {
    struct itimerspec when = setting(first_ns, period_ns);
    CHECK(timerfd_settime(fd, flags, &when, NULL) == 0);
    return fd;
}

static void say_count(int fd) {
    uint64_t count;
    say_result(read(fd, &count, sizeof count) < 0 ? -1 : (long)count);
}

SCENARIO(timerfd) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, HOUR, 60 * SECOND);
    struct itimerspec when;
    say_count(fd);
    sleep(190);
    say_count(fd);
    CHECK(timerfd_gettime(fd, &when) == 0);
    SAY("%ld left of %ld", when.it_value.tv_sec, when.it_interval.tv_sec);
    sleep(60);
    CHECK(timerfd_settime(fd, 0, &(struct itimerspec){0}, &when) == 0);
    SAY("%ld was left", when.it_value.tv_sec);
    say_result(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 100000));
    say_count(arm(fd, TFD_TIMER_ABSTIME, read_ns(CLOCK_MONOTONIC) - 25 * SECOND, 10 * SECOND));
}

SCENARIO(timerfd_duplicated_and_reused) {
    int first = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 10 * SECOND, 0);
    int copy = dup(first);
    close(first);
    int closed = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 5 * SECOND, 0);
    close(closed);
    int unarmed = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    CHECK(closed == first && unarmed == first);
    say_count(copy);
    say_count(unarmed);
}

SCENARIO(timerfd_shared_with_a_child) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 10 * SECOND, 10 * SECOND);
    if (fork() == 0) {
        sleep(35);
        say_count(fd);
        _exit(0);
    }
    wait(NULL);
}

SCENARIO(timerfd_outlives_the_parent_that_served_it) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 10 * SECOND, 10 * SECOND);
    if (fork() != 0) {
        sleep(25);
        close(fd);
        wait(NULL);
        return;
    }
    sleep(55);
    say_count(fd);
}

#define INHERITED 40
static char *heir[] = {"heir", "read_an_inherited_timerfd", NULL};

SCENARIO(read_an_inherited_timerfd) {
    say_count(INHERITED);
    sleep(125);
    say_count(INHERITED);
}

static void arm_for_an_heir(void) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), 0, 70 * SECOND, 60 * SECOND);
    CHECK(dup2(fd, INHERITED) == INHERITED && close(fd) == 0 && sleep(10) == 0);
}

SCENARIO(timerfd_survives_exec) { arm_for_an_heir(), execv("/proc/self/exe", heir); }

SCENARIO(timerfd_survives_spawn) {
    arm_for_an_heir();
    CHECK(posix_spawn(NULL, "/proc/self/exe", NULL, NULL, heir, environ) == 0);
    close(INHERITED);
    wait(NULL);
}

SCENARIO(timerfd_survives_vfork) {
    arm_for_an_heir();
    if (vfork() == 0) {
        _exit(execv("/proc/self/exe", heir));
    }
    close(INHERITED);
    wait(NULL);
}

SCENARIO(timerfd_left_to_a_daemon) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 10 * SECOND, 0);
    CHECK(daemon(1, 1) == 0);
    SAY("waiting");
    say_count(fd);
}

/* With a second argument, it is a daemon that waits. */
static void wait_for_date(int flags) {
    int fd = timerfd_create(CLOCK_REALTIME, 0);
    arm(fd, TFD_TIMER_ABSTIME | flags, atol(arguments[0]) * SECOND, 0);
    CHECK(!arguments[1] || daemon(1, 1) == 0);
    SAY("waiting");
    uint64_t count;
    say_code(read(fd, &count, sizeof count) < 0 ? errno : 0);
}

SCENARIO(timerfd_for_a_date) { wait_for_date(0); }
SCENARIO(timerfd_cancel_on_set) { wait_for_date(TFD_TIMER_CANCEL_ON_SET); }

SCENARIO(timerfd_every_minute) {
    int fd = arm(timerfd_create(CLOCK_MONOTONIC, 0), 0, 60 * SECOND, 60 * SECOND);
    SAY("waiting");
    say_count(fd);
}

SCENARIO(short_relative_timers) {
    handle(SIGALRM, do_nothing);
    int fd = arm(timerfd_create(CLOCK_REALTIME, 0), 0, SECOND / 20, 0);
    say_count(fd);
    sigset_t set = block(SIGALRM);
    ualarm(50000, 0);
    say_result(sigwaitinfo(&set, NULL) == SIGALRM);
}
