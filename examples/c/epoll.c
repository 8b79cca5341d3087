/* A heartbeat in an epoll loop. It prints three beats, a minute apart, and exits.
 *
 * Started plainly, it takes three minutes. On a timeline it takes no time:
 *
 *   tickline run -- ./epoll
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <tickline.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

typedef struct {
  int64_t start_ns;
  int beats;
} heart;

static void check(tickline_status status) {
  if (status != TICKLINE_OK) {
    fprintf(stderr, "error: %s\n", tickline_last_error());
    exit(1);
  }
}

static void beat(void *user, int64_t planned_ns) {
  heart *self = user;
  printf("beat %d at %" PRId64 " s\n", ++self->beats, (planned_ns - self->start_ns) / SECOND_NS);
}

int main(void) {
  /* The timeline in the environment, or else the system clock. */
  tickline_clock *clock;
  check(tickline_clock_attach(&clock));

  heart self = {tickline_now_ns(clock), 0};
  check(tickline_timer_every(clock, 60 * SECOND_NS, (tickline_callback){beat, &self, NULL}, NULL));

  int clock_fd, epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  check(tickline_fd(clock, &clock_fd));
  struct epoll_event event = {.events = EPOLLIN, .data.fd = clock_fd};
  if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, clock_fd, &event) != 0) {
    perror("epoll");
    return 1;
  }

  while (self.beats < 3) {
    /* No timeout: every deadline comes through the clock's descriptor. */
    if (epoll_wait(epoll_fd, &event, 1, -1) == 1 && event.data.fd == clock_fd) {
      check(tickline_dispatch(clock));
    }
  }

  close(epoll_fd);
  tickline_clock_free(clock);
  return 0;
}
