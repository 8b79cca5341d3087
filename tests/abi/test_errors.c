/* Bad input gets a status and a message, and `drop` runs exactly once whatever happens. */
#include "check.h"

static int fired, dropped;
static void fire(void *user, int64_t deadline_ns) { (void)user, (void)deadline_ns, fired++; }
static void drop(void *user) { (void)user, dropped++; }
static bool never(void *user) { return user != NULL; }
static const tickline_callback counted = {fire, NULL, drop};

static void a_null_handle_is_refused_by_every_call(void) {
  tickline_clock *clock;
  const char *const argv[] = {"true", NULL};
  int64_t time_ns = 7;
  uint64_t seed;
  uint32_t nanoseconds;
  tickline_kind kind;
  int fd;
#define REFUSED(call) FAILS(call, TICKLINE_NULL_ARGUMENT, "`clock` is NULL")
  REFUSED(tickline_clock_clone(NULL, &clock));
  REFUSED(tickline_clock_kind(NULL, &kind));
  REFUSED(tickline_seed(NULL, &seed));
  REFUSED(tickline_set_seed(NULL, 1));
  REFUSED(tickline_sleep_until(NULL, 1));
  REFUSED(tickline_sleep_until_wall(NULL, 1, 0));
  REFUSED(tickline_timer_cancel(NULL, 1));
  REFUSED(tickline_next_deadline(NULL, &time_ns));
  REFUSED(tickline_fd(NULL, &fd));
  REFUSED(tickline_dispatch(NULL));
  REFUSED(tickline_advance_to(NULL, 1));
  REFUSED(tickline_advance_until(NULL, never, NULL, 1));
  REFUSED(tickline_suspend(NULL, 1));
  REFUSED(tickline_set_stall_limit(NULL, 1));
  REFUSED(tickline_hold(NULL));
  REFUSED(tickline_release(NULL));
  REFUSED(tickline_wall_now(NULL, &time_ns, &nanoseconds));
  REFUSED(tickline_wall_fault(NULL, NULL, "reset"));
  REFUSED(tickline_share(NULL, NULL));
  REFUSED(tickline_spawn(NULL, NULL, argv, 0, NULL));
  REFUSED(tickline_close(NULL));
  CHECK(time_ns == 7);
  CHECK(tickline_now_ns(NULL) == INT64_MIN);
  tickline_clock_free(NULL);

  dropped = 0;
  REFUSED(tickline_timer_at(NULL, 1, counted, NULL));
  REFUSED(tickline_timer_every(NULL, 1, counted, NULL));
  REFUSED(tickline_timer_at_wall(NULL, 1, 0, counted, NULL));
  CHECK(dropped == 3);

  uint64_t other_memory[8] = {0};
  FAILS(tickline_dispatch((tickline_clock *)other_memory), TICKLINE_NULL_ARGUMENT, "not a tickline clock");
}

static void bad_arguments_name_their_cause_and_change_nothing(void) {
  tickline_clock *clock = NULL;
  FAILS(tickline_clock_new_virtual(INT64_MIN, &clock), TICKLINE_OUT_OF_RANGE, "outside the timeline");
  CHECK(clock == NULL);
  FAILS(tickline_clock_new_virtual(0, NULL), TICKLINE_NULL_ARGUMENT, "`out`");
  OK(tickline_clock_new_virtual(5, &clock));

  dropped = 0;
  uint64_t id = 7;
  FAILS(tickline_timer_at(clock, INT64_MIN, counted, &id), TICKLINE_OUT_OF_RANGE, "outside the timeline");
  FAILS(tickline_timer_every(clock, 0, counted, &id), TICKLINE_INVALID_ARGUMENT, "period");
  FAILS(tickline_timer_every(clock, INT64_MAX, counted, &id), TICKLINE_OUT_OF_RANGE, "2262");
  FAILS(tickline_timer_at_wall(clock, 0, 1000000000, counted, &id), TICKLINE_OUT_OF_RANGE, "second");
  FAILS(tickline_timer_at(clock, 9, ((tickline_callback){NULL, NULL, drop}), &id), TICKLINE_NULL_ARGUMENT, "fire");
  CHECK(dropped == 5 && id == 7);

  const char *const missing[] = {"/no/such/program", NULL};
  FAILS(tickline_advance_to(clock, INT64_MIN), TICKLINE_OUT_OF_RANGE, "outside the timeline");
  FAILS(tickline_sleep_until(clock, INT64_MIN), TICKLINE_OUT_OF_RANGE, "outside the timeline");
  FAILS(tickline_suspend(clock, -1), TICKLINE_INVALID_ARGUMENT, "never goes back");
  FAILS(tickline_suspend(clock, INT64_MAX), TICKLINE_OUT_OF_RANGE, "2262");
  FAILS(tickline_wall_fault(clock, NULL, "wobble"), TICKLINE_INVALID_ARGUMENT, "wobble");
  FAILS(tickline_wall_fault(clock, "\xff", "reset"), TICKLINE_INVALID_ARGUMENT, "UTF-8");
  FAILS(tickline_release(clock), TICKLINE_INVALID_ARGUMENT, "no hold");
  FAILS(tickline_set_stall_limit(clock, 0), TICKLINE_INVALID_ARGUMENT, "above zero");
  FAILS(tickline_spawn(clock, NULL, missing, 8, NULL), TICKLINE_INVALID_ARGUMENT, "flag");
  CHECK(tickline_now_ns(clock) == 5);
  FAILS(tickline_advance_until(clock, never, NULL, SECOND_NS), TICKLINE_NOT_REACHED, "within 1s");
  tickline_clock_free(clock);

  tickline_rng unseeded = {0};
  double draw;
  FAILS(tickline_rng_next_double(&unseeded, &draw), TICKLINE_INVALID_ARGUMENT, "seeded");
}

static void drop_runs_once_after_firing_cancelling_or_freeing(void) {
  tickline_clock *clock, *clone;
  uint64_t once, cancelled;
  fired = dropped = 0;
  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_timer_at(clock, 1, counted, &once));
  OK(tickline_timer_at(clock, 2, counted, &cancelled));
  OK(tickline_timer_at(clock, 100, counted, NULL));
  OK(tickline_timer_every(clock, 3, counted, NULL));
  OK(tickline_timer_cancel(clock, cancelled));
  CHECK(fired == 0 && dropped == 1);
  OK(tickline_advance_to(clock, 9));
  CHECK(fired == 4 && dropped == 2);
  OK(tickline_timer_cancel(clock, once));
  OK(tickline_timer_cancel(clock, cancelled));
  OK(tickline_timer_cancel(clock, 0));
  OK(tickline_timer_cancel(clock, UINT64_MAX));
  OK(tickline_clock_clone(clock, &clone));
  tickline_clock_free(clock);
  CHECK(dropped == 2 && tickline_now_ns(clone) == 9);
  tickline_clock_free(clone);
  CHECK(fired == 4 && dropped == 4);

  OK(tickline_clock_new_system(&clock));
  OK(tickline_timer_at(clock, INT64_MAX, counted, NULL));
  FAILS(tickline_advance_to(clock, 0), TICKLINE_UNSUPPORTED, "system clock");
  tickline_clock_free(clock);
  CHECK(dropped == 5);
}

static uint64_t own_id;

static void cancel_self_and_free_clock(void *clock, int64_t deadline_ns) {
  (void)deadline_ns;
  OK(tickline_timer_cancel(clock, own_id));
  CHECK(dropped == 0);
  tickline_clock_free(clock);
}

static void a_running_callback_outlives_its_cancel_and_its_clock(void) {
  tickline_clock *clock;
  dropped = 0;
  OK(tickline_clock_new_virtual(0, &clock));
  OK(tickline_timer_every(clock, 1, ((tickline_callback){cancel_self_and_free_clock, clock, drop}), &own_id));
  OK(tickline_advance_to(clock, 9));
  CHECK(dropped == 1);
}

int main(void) {
  CHECK(tickline_abi_version() == TICKLINE_ABI_VERSION);
  CHECK(strcmp(tickline_last_error(), "") == 0);
  a_null_handle_is_refused_by_every_call();
  bad_arguments_name_their_cause_and_change_nothing();
  drop_runs_once_after_firing_cancelling_or_freeing();
  a_running_callback_outlives_its_cancel_and_its_clock();
  return 0;
}
