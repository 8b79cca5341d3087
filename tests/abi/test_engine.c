/* One engine's code, on a system, a virtual and an attached clock. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define MS INT64_C(1000000)

typedef struct {
  tickline_clock *clock;
  pthread_t thread;
  int64_t start_ns, seen_ns[4];
  int fired;
} engine;

static void note(void *user, int64_t deadline_ns) {
  engine *self = user;
  CHECK(pthread_equal(pthread_self(), self->thread));
  self->seen_ns[self->fired++] = tickline_now_ns(self->clock) - self->start_ns;
  CHECK(tickline_now_ns(self->clock) >= deadline_ns);
}

static bool is_readable(int fd) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 1; }

/* Takes two timers through the descriptor, then one during a sleep, which the last entry ends. */
static void *run_engine(void *user) {
  engine *self = user;
  tickline_callback callback = {note, self, NULL};
  struct pollfd due = {.events = POLLIN};
  self->thread = pthread_self();
  self->start_ns = tickline_now_ns(self->clock);
  OK(tickline_fd(self->clock, &due.fd));
  OK(tickline_timer_at(self->clock, self->start_ns + 1 * MS, callback, NULL));
  OK(tickline_timer_at(self->clock, self->start_ns + 2 * MS, callback, NULL));
  while (self->fired < 2) {
    CHECK(poll(&due, 1, -1) == 1);
    OK(tickline_dispatch(self->clock));
  }
  CHECK(!is_readable(due.fd));
  OK(tickline_timer_at(self->clock, self->start_ns + 3 * MS, callback, NULL));
  OK(tickline_sleep_until(self->clock, self->start_ns + 4 * MS));
  CHECK(self->fired == 3);
  note(self, self->start_ns + 4 * MS);
  return NULL;
}

static void check_exact(const engine *self) {
  CHECK(self->fired == 4);
  for (int index = 0; index < 4; index++) CHECK(self->seen_ns[index] == (index + 1) * MS);
}

static void check_kind(tickline_clock *clock, tickline_kind expected) {
  tickline_kind kind;
  OK(tickline_clock_kind(clock, &kind));
  CHECK(kind == expected);
}

static void with_no_timeline_it_runs_on_the_system_clock(void) {
  engine self = {0};
  OK(tickline_clock_attach(&self.clock));
  check_kind(self.clock, TICKLINE_KIND_SYSTEM);
  run_engine(&self);
  tickline_clock_free(self.clock);
}

static void an_advance_from_another_thread_waits_for_its_dispatch(void) {
  engine self = {0};
  pthread_t thread;
  int64_t next_ns;
  OK(tickline_clock_new_virtual(0, &self.clock));
  CHECK(pthread_create(&thread, NULL, run_engine, &self) == 0);
  do {
    sched_yield();
    OK(tickline_next_deadline(self.clock, &next_ns));
  } while (next_ns == INT64_MAX);
  OK(tickline_advance_to(self.clock, SECOND_NS));
  check_exact(&self);
  pthread_join(thread, NULL);
  tickline_clock_free(self.clock);
}

static void an_advance_from_its_own_thread_runs_callbacks_inline(void) {
  engine self = {.thread = pthread_self()};
  int fd;
  OK(tickline_clock_new_virtual(0, &self.clock));
  OK(tickline_fd(self.clock, &fd));
  OK(tickline_timer_at(self.clock, MS, ((tickline_callback){note, &self, NULL}), NULL));
  OK(tickline_advance_to(self.clock, 2 * MS));
  CHECK(self.fired == 1 && self.seen_ns[0] == MS && !is_readable(fd));

  OK(tickline_timer_at(self.clock, 0, ((tickline_callback){note, &self, NULL}), NULL));
  CHECK(self.fired == 1 && is_readable(fd));
  OK(tickline_dispatch(self.clock));
  CHECK(self.fired == 2 && !is_readable(fd));
  tickline_clock_free(self.clock);
}

static void check_child_succeeded(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void it_runs_attached_in_a_program_started_by_fork_and_exec(const char *program) {
  tickline_clock *clock;
  const char *timeline;
  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_share(clock, &timeline));
  pid_t child = fork();
  if (child == 0) {
    setenv("TICKLINE_TIMELINE", timeline, 1);
    execl(program, program, "attached", (char *)NULL);
    _exit(127);
  }
  OK(tickline_advance_to(clock, SECOND_NS));
  check_child_succeeded(child);
  tickline_clock_free(clock);
}

static void a_forked_child_of_the_advancer_is_a_participant(void) {
  engine self = {0};
  OK(tickline_clock_new_virtual(0, &self.clock));
  OK(tickline_share(self.clock, NULL));
  pid_t child = fork();
  if (child == 0) {
    run_engine(&self);
    check_exact(&self);
    tickline_clock_free(self.clock);
    _exit(0);
  }
  OK(tickline_advance_to(self.clock, SECOND_NS));
  check_child_succeeded(child);
  tickline_clock_free(self.clock);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    engine self = {0};
    OK(tickline_clock_attach(&self.clock));
    check_kind(self.clock, TICKLINE_KIND_ATTACHED);
    run_engine(&self);
    check_exact(&self);
    tickline_clock_free(self.clock);
    return 0;
  }
  with_no_timeline_it_runs_on_the_system_clock();
  an_advance_from_another_thread_waits_for_its_dispatch();
  an_advance_from_its_own_thread_runs_callbacks_inline();
  it_runs_attached_in_a_program_started_by_fork_and_exec(argv[0]);
  a_forked_child_of_the_advancer_is_a_participant();
  return 0;
}
