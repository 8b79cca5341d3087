/* An engine's calls on a plain, a recording and a replaying clock. */
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

typedef struct {
  tickline_clock *clock;
  char log[512];
  int performed, dropped;
  uint64_t state;
} engine;

static void note(engine *self, const char *what, int64_t number) {
  size_t used = strlen(self->log);
  snprintf(self->log + used, sizeof self->log - used, "%s %lld; ", what, (long long)number);
}

static void fire(void *user, int64_t deadline_ns) {
  engine *self = user;
  note(self, "timer", deadline_ns);
  note(self, "now", tickline_now_ns(self->clock));
}

static void drop(void *user) { ((engine *)user)->dropped++; }

static int32_t look_up(tickline_effect *effect) {
  ((engine *)effect->user)->performed++;
  if (!effect->request_size) return 7;
  effect->response_size = 2;
  memcpy(effect->response, "ok", 2);
  return 0;
}

static void handle(void *user, const char *name, const void *data, size_t size) {
  engine *self = user;
  char answer[8] = "";
  unsigned char drawn = (unsigned char)self->performed + 40;
  tickline_effect effect = {"look up", data, size, look_up, self, answer, 7, 0, 0};
  OK(tickline_record_input(self->clock, name, data, size));
  if (tickline_record_effect(self->clock, &effect) != TICKLINE_OK) return;
  OK(tickline_record_draw(self->clock, "dice", &drawn, 1));
  note(self, answer, effect.error);
  note(self, "drew", drawn);
  tickline_record_checkpoint(self->clock, "state", self->state += size);
}

static void start(engine *self) {
  tickline_callback callback = {fire, self, drop};
  uint64_t id;
  OK(tickline_timer_every(self->clock, 10, callback, NULL));
  OK(tickline_timer_at(self->clock, 3, callback, &id));
  OK(tickline_timer_cancel(self->clock, id));
}

static void run(engine *self, tickline_clock *clock) {
  start(self);
  handle(self, "key", "ssn=1", 5);
  OK(tickline_suspend(clock, 13));
  handle(self, "key", NULL, 0);
}

static int count_inputs;

static void expect_redacted(void *user, const char *name, const void *data, size_t size) {
  (void)user, (void)name;
  count_inputs += size == 16 && !memcmp(data, "ssn=__redacted__", size);
}

int main(void) {
  const char *expected = "ok 0; drew 40; timer 10; now 13;  7; drew 41; ";
  const char *names[] = {"ssn", NULL};
  tickline_record_options options = {0, names, NULL, NULL};
  char path[] = "/tmp/tickline-test-XXXXXX";
  tickline_clock *clock, *other;
  uint64_t checkpoints;
  int fd, status;
  CHECK(close(mkstemp(path)) == 0);

  engine plain = {0}, live = {0}, again = {0}, changed = {.state = 1};
  OK(tickline_clock_new_virtual(0, &plain.clock));
  run(&plain, plain.clock);
  CHECK(!strcmp(plain.log, expected));
  FAILS(tickline_replay_run(plain.clock, handle, NULL, NULL), TICKLINE_UNSUPPORTED, "replay_open");
  FAILS(tickline_replay_open(path, &other), TICKLINE_DAMAGED, "it is empty");
  FAILS(tickline_record_open(plain.clock, NULL, NULL, &other), TICKLINE_NULL_ARGUMENT, "path");
  tickline_clock_free(plain.clock);

  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_record_open(clock, path, NULL, &live.clock));
  FAILS(tickline_record_open(live.clock, path, NULL, &other), TICKLINE_UNSUPPORTED, "already");
  FAILS(tickline_record_input(live.clock, "key", NULL, 1), TICKLINE_NULL_ARGUMENT, "data");
  run(&live, clock);
  tickline_clock_free(live.clock);
  tickline_clock_free(clock);
  CHECK(!strcmp(live.log, expected) && live.performed == 2 && live.dropped == 2);

  OK(tickline_replay_open(path, &again.clock));
  FAILS(tickline_fd(again.clock, &fd), TICKLINE_UNSUPPORTED, "tickline_replay_run");
  start(&again);
  OK(tickline_replay_run(again.clock, handle, &again, &checkpoints));
  CHECK(!strcmp(again.log, expected) && again.performed == 0 && again.dropped == 2);
  CHECK(checkpoints == 2);
  tickline_clock_free(again.clock);

  OK(tickline_replay_open(path, &changed.clock));
  start(&changed);
  FAILS(tickline_replay_run(changed.clock, handle, &changed, NULL), TICKLINE_DIVERGED,
        "sequence 8\n  expected: checkpoint state 5\n  came:     checkpoint state 6");
  tickline_clock_free(changed.clock);

  /* A blocking sleep runs the timers that came due in it, in a replay too. */
  for (int is_replay = 0; is_replay < 2; is_replay++) {
    engine sleeper = {0};
    OK(tickline_clock_new_system(&clock));
    OK(is_replay ? tickline_replay_open(path, &sleeper.clock)
                 : tickline_record_open(clock, path, NULL, &sleeper.clock));
    int64_t start_ns = tickline_now_ns(sleeper.clock);
    OK(tickline_timer_at(sleeper.clock, start_ns + 1000, (tickline_callback){fire, &sleeper, NULL}, NULL));
    OK(tickline_sleep_until(sleeper.clock, start_ns + SECOND_NS / 100));
    OK(tickline_record_finish(sleeper.clock));
    CHECK(strstr(sleeper.log, "timer") && (!is_replay || !strcmp(sleeper.log, live.log)));
    strcpy(live.log, sleeper.log);
    tickline_clock_free(sleeper.clock);
    tickline_clock_free(clock);
  }

  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_record_open(clock, path, &options, &other));
  OK(tickline_record_input(other, "key", "ssn=1", 5));
  /* A forked child neither adds to the file nor ends it. */
  if (fork() == 0) {
    OK(tickline_record_input(other, "key", "ssn=2", 5));
    FAILS(tickline_record_finish(other), TICKLINE_INVALID_ARGUMENT, "another process's");
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0);
  tickline_clock_free(other);
  tickline_clock_free(clock);
  CHECK(freopen("/dev/null", "w", stderr));
  OK(tickline_replay_open(path, &other));
  OK(tickline_replay_run(other, expect_redacted, NULL, NULL));
  tickline_clock_free(other);
  CHECK(count_inputs == 1 && unlink(path) == 0);
  return 0;
}
