/* Assertions for the C test programs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tickline.h"

#define SECOND_NS INT64_C(1000000000)

#define CHECK(condition)                                                                     \
  do {                                                                                       \
    if (!(condition)) {                                                                      \
      fprintf(stderr, "%s:%d: not so: %s\n%s\n", __FILE__, __LINE__, #condition,             \
              tickline_last_error());                                                        \
      exit(1);                                                                               \
    }                                                                                        \
  } while (0)

#define OK(call) CHECK((call) == TICKLINE_OK)

/* The call fails with `status`, and its message has `words` in it. */
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(tickline_last_error(), words))
