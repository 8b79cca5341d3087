/* See ../README.md. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "check.h"

static void time_out(void *outcome, int64_t deadline_ns) {
  (void)deadline_ns;
  *(const char **)outcome = "timeout";
}

static int dial(const char *port_file) {
  unsigned short port;
  FILE *file = fopen(port_file, "r");
  CHECK(file && fscanf(file, "%hu", &port) == 1 && fclose(file) == 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  int server = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(server, (struct sockaddr *)&address, sizeof address) == 0);
  return server;
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  const char *host = getenv("TICKLINE_HOST");
  tickline_clock *clock;
  struct pollfd watched[] = {{.events = POLLIN}, {.events = POLLIN}};
  OK(tickline_clock_attach(&clock));
  OK(tickline_fd(clock, &watched[0].fd));
  for (;;) {
    OK(tickline_sleep_until(clock, tickline_now_ns(clock) + SECOND_NS));
    watched[1].fd = dial(argv[argc - 1]);
    CHECK(write(watched[1].fd, host, strlen(host)) > 0);
    const char *outcome = NULL;
    uint64_t timer;
    tickline_callback callback = {time_out, &outcome, NULL};
    OK(tickline_timer_at(clock, tickline_now_ns(clock) + 2 * SECOND_NS, callback, &timer));
    while (!outcome) {
      if (poll(watched, 2, -1) > 0 && watched[1].revents) outcome = "answer";
      OK(tickline_dispatch(clock));
    }
    OK(tickline_timer_cancel(clock, timer));
    close(watched[1].fd);
    printf("%" PRId64 " %s %s\n", tickline_now_ns(clock) / 1000000, host, outcome);
  }
}
