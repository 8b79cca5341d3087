#include <time.h>
#define NOW time(NULL) // REAL
#error don't
extern unsigned sleep(unsigned);

/* time(NULL) in a comment, and a café
   gettimeofday(&now, 0) */
// a comment that goes on \
sleep(1);
static int alarm(int level) { return level; }

long work(struct engine *engine, long time_left) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now); // REAL
  puts("usleep(1) \" usleep(2)");
  char quote = '"'; usleep(5); // REAL
  engine->sleep(1), engine->clock.time(0), alarm(2), my_sleep(1);
  if (time_left) sleep (1); // REAL
  else nanosleep(&now, NULL); // REAL
#ifdef WINDOWS
  Sleep(1000); // REAL
#else
  sleep(1); // REAL
#endif
  long time = 0; /* tickline: allow */ usleep(1);
  return 2 * time(0); // REAL
}
