/* A clock's descriptor in a forked child. A wait that never ends is cut short by `alarm`. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static tickline_clock *clock_;
static struct pollfd due = {.events = POLLIN};
static int firings;

static void count(void *user, int64_t deadline_ns) {
  (void)user, (void)deadline_ns;
  firings++;
}

static void start_clock(void) {
  tickline_clock_free(clock_);
  OK(tickline_clock_new_system(&clock_));
  OK(tickline_fd(clock_, &due.fd));
  firings = 0;
}

static void arm_in(int64_t delay_ns) {
  tickline_callback callback = {count, NULL, NULL};
  OK(tickline_timer_at(clock_, tickline_now_ns(clock_) + delay_ns, callback, NULL));
}

static void serve_in_a_child(void) {
  int status;
  if (fork() == 0) {
    alarm(30);
    while (firings == 0) {
      poll(&due, 1, -1);
      OK(tickline_dispatch(clock_));
    }
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0);
}

static void a_child_leaves_its_parents_descriptor_readable(void) {
  start_clock();
  arm_in(0);
  CHECK(poll(&due, 1, -1) == 1);
  serve_in_a_child();
  CHECK(poll(&due, 1, 0) == 1);
}

static void a_child_that_only_waits_on_the_descriptor_gets_its_timers(void) {
  start_clock();
  arm_in(SECOND_NS / 50);
  serve_in_a_child();
}

static void a_daemon_keeps_an_epoll_from_before_its_fork(void) {
  int report[2];
  char byte;
  CHECK(pipe(report) == 0);
  if (fork() == 0) {
    start_clock();
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, due.fd, &event) == 0);
    pid_t parent = getpid();
    if (fork() != 0) _exit(0);
    alarm(30);
    while (getppid() == parent) poll(NULL, 0, 1);
    arm_in(SECOND_NS / 1000);
    while (firings == 0) {
      epoll_wait(epoll, &event, 1, -1);
      OK(tickline_dispatch(clock_));
    }
    _exit(write(report[1], "!", 1) != 1);
  }
  close(report[1]);
  CHECK(wait(NULL) > 0 && read(report[0], &byte, 1) == 1);
}

int main(void) {
  a_child_leaves_its_parents_descriptor_readable();
  a_child_that_only_waits_on_the_descriptor_gets_its_timers();
  a_daemon_keeps_an_epoll_from_before_its_fork();
  tickline_clock_free(clock_);
  return 0;
}
