/* Retries with backoff in a libuv loop, with tickline's timers in place of `uv_timer_t`.
 *
 *   tickline run -- ./libuv
 */
#include <inttypes.h>
#include <stdio.h>
#include <tickline.h>
#include <uv.h>

#define SECOND_NS INT64_C(1000000000)

typedef struct {
  tickline_clock *clock;
  uv_poll_t due;
  int64_t delay_ns;
  int failed;
} client;

/* With its only handle closed, `uv_run` returns. */
static void finish(client *self, tickline_status status) {
  self->failed = status != TICKLINE_OK;
  if (self->failed) fprintf(stderr, "error: %s\n", tickline_last_error());
  if (!uv_is_closing((uv_handle_t *)&self->due)) uv_close((uv_handle_t *)&self->due, NULL);
}

static void attempt(void *user, int64_t now_ns) {
  client *self = user;
  if (self->delay_ns > 120 * SECOND_NS) {
    puts("giving up");
    finish(self, TICKLINE_OK);
    return;
  }
  printf("retrying in %" PRId64 " s\n", self->delay_ns / SECOND_NS);
  tickline_callback again = {attempt, self, NULL};
  tickline_status status = tickline_timer_at(self->clock, now_ns + self->delay_ns, again, NULL);
  if (status != TICKLINE_OK) finish(self, status);
  self->delay_ns *= 2;
}

static void on_due(uv_poll_t *due, int error, int events) {
  (void)error, (void)events;
  client *self = due->data;
  tickline_status status = tickline_dispatch(self->clock);
  if (status != TICKLINE_OK) finish(self, status);
}

int main(void) {
  client self = {.delay_ns = 30 * SECOND_NS};
  int fd;
  if (tickline_clock_attach(&self.clock) != TICKLINE_OK || tickline_fd(self.clock, &fd) != TICKLINE_OK) {
    fprintf(stderr, "error: %s\n", tickline_last_error());
    return 1;
  }

  uv_loop_t *loop = uv_default_loop();
  uv_poll_init(loop, &self.due, fd);
  self.due.data = &self;
  uv_poll_start(&self.due, UV_READABLE, on_due);

  attempt(&self, tickline_now_ns(self.clock));
  uv_run(loop, UV_RUN_DEFAULT);

  uv_loop_close(loop);
  tickline_clock_free(self.clock);
  return self.failed;
}
