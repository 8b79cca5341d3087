/* Prints the nanoseconds that Abseil's pause between tries at a lock takes, and then a like sleep. */
#include <stdio.h>
#include <time.h>

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) void AbslInternalSleepFor_lts_1(void) {
  struct timespec pause = {0, 10000};
  while (nanosleep(&pause, &pause) != 0) continue;
}

int main(void) {
  long long start_ns = now_ns();
  AbslInternalSleepFor_lts_1();
  printf("%lld\n", now_ns() - start_ns);
  struct timespec pause = {0, 10000};
  nanosleep(&pause, &pause);
  printf("%lld\n", now_ns() - start_ns);
  return 0;
}
