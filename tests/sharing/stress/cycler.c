/* For each number that it reads, shares and closes that many times and prints the bytes that it has
 * allocated. */
#include <malloc.h>
#include <sys/wait.h>

#include "check.h"

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (int rounds; scanf("%d", &rounds) == 1;) {
    tickline_clock *clock;
    OK(tickline_clock_new_virtual(0, &clock));
    for (int round = 1; round <= rounds; round++) {
      const char *const command[] = {"sleep", "1d", NULL};
      int32_t child = 0;
      OK(tickline_share(clock, NULL));
      if (round % 25 == 0) OK(tickline_spawn(clock, "api", command, 0, &child));
      OK(tickline_wall_fault(clock, "api", "jump +1ns"));
      OK(tickline_advance_to(clock, tickline_now_ns(clock) + SECOND_NS));
      /* Freeing a clock that is still shared must do as well as closing it. */
      if (round % 4 != 0) OK(tickline_close(clock));
      if (round % 2 == 0) {
        tickline_clock_free(clock);
        OK(tickline_clock_new_virtual(0, &clock));
      }
      CHECK(child == 0 || waitpid(child, NULL, 0) == child);
    }
    tickline_clock_free(clock);
    struct mallinfo2 heap = mallinfo2();
    printf("%zu\n", heap.uordblks + heap.hblkhd);
  }
  return 0;
}
