/* The C runner: see ../README.md. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tickline.h"

enum { MOST_TIMERS = 64, MOST_REACTIONS = 8, LINE_SIZE = 256 };
#define SECOND_NS 1000000000

typedef struct {
  char name[LINE_SIZE];
  uint64_t id;
  bool repeats;
  int reaction_count;
  char reactions[MOST_REACTIONS][LINE_SIZE];
} named_timer;

static tickline_clock *clock_;
static named_timer timers[MOST_TIMERS];

static void run(const char *line);

static named_timer *named(const char *name) {
  named_timer *timer = timers;
  while (timer->name[0] && strcmp(timer->name, name) != 0) timer++;
  strcpy(timer->name, name);
  return timer;
}

static void fire(void *user, int64_t deadline_ns) {
  named_timer *timer = user;
  printf("%s %" PRId64, timer->name, tickline_now_ns(clock_));
  if (timer->repeats) printf(" %" PRId64, deadline_ns);
  putchar('\n');
  int count = timer->reaction_count;
  timer->reaction_count = 0;
  for (int index = 0; index < count; index++) run(timer->reactions[index]);
}

static tickline_status print_wall(const char *host) {
  int64_t seconds;
  uint32_t nanoseconds;
  tickline_status status = host ? tickline_host_wall_now(clock_, host, &seconds, &nanoseconds)
                                : tickline_wall_now(clock_, &seconds, &nanoseconds);
  if (status != TICKLINE_OK) return status;
  if (seconds > 0) {
    printf("wall %" PRId64 "%09" PRIu32 "\n", seconds, nanoseconds);
  } else {
    printf("wall %" PRId64 "\n", seconds * SECOND_NS + nanoseconds);
  }
  return status;
}

static tickline_status print_draws(uint64_t seed, int64_t count) {
  tickline_rng rng;
  uint32_t value;
  tickline_status status = tickline_rng_seed(&rng, seed);
  printf("rng");
  while (count-- > 0 && (status = tickline_rng_next_u32(&rng, &value)) == TICKLINE_OK) {
    printf(" %" PRIu32, value);
  }
  putchar('\n');
  return status;
}

static tickline_status perform(const char *line) {
  char command[LINE_SIZE] = "", first[LINE_SIZE] = "", rest[LINE_SIZE] = "";
  sscanf(line, "%s %s %[^\n]", command, first, rest);
  int64_t number = strtoll(first, NULL, 10), second = strtoll(rest, NULL, 10);
#define IS(word) (strcmp(command, word) == 0)
  if (IS("start")) return tickline_clock_new_virtual(number, &clock_);
  if (IS("advance_to")) return tickline_advance_to(clock_, number);
  if (IS("suspend")) return tickline_suspend(clock_, number);
  if (IS("fault")) return tickline_wall_fault(clock_, NULL, line + strlen("fault "));
  if (IS("wall")) return print_wall(NULL);
  if (IS("host_fault")) return tickline_wall_fault(clock_, first, rest);
  if (IS("host_wall")) return print_wall(first);
  if (IS("rng")) return print_draws((uint64_t)number, second);
  if (IS("now")) return printf("now %" PRId64 "\n", tickline_now_ns(clock_)), TICKLINE_OK;

  named_timer *timer = named(first);
  tickline_callback callback = {fire, timer, NULL};
  if (IS("on")) return strcpy(timer->reactions[timer->reaction_count++], rest), TICKLINE_OK;
  if (IS("cancel")) return tickline_timer_cancel(clock_, timer->id);
  timer->repeats = IS("every");
  if (IS("every")) return tickline_timer_every(clock_, second, callback, &timer->id);
  if (IS("at")) return tickline_timer_at(clock_, second, callback, &timer->id);
  if (IS("at_wall")) {
    return tickline_timer_at_wall(clock_, second / SECOND_NS, second % SECOND_NS, callback, &timer->id);
  }
  fprintf(stderr, "unknown command: %s\n", line);
  exit(2);
}

static void run(const char *line) {
  if (perform(line) != TICKLINE_OK) puts("error");
}

int main(void) {
  char line[LINE_SIZE];
  while (scanf(" %255[^\n]", line) == 1) run(line);
  tickline_clock_free(clock_);
  return 0;
}
