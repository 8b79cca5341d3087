/* The order book of src/book.rs, in C. Each replays the other's recordings.
 *
 *     order-book orders 500 | order_book record run.mcap
 *     order_book replay run.mcap
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tickline.h"

#define SECOND_NS INT64_C(1000000000)
#define LIFE_NS (SECOND_NS / 4)
#define LINE_BYTES 64

typedef struct order {
    int64_t id, side, price, quantity; /* side is 1 to buy, -1 to sell */
    uint64_t expiry;
    struct order *next;
} order;

/* The engine. It does not know whether its clock is live or a replay. */
static struct {
    tickline_clock *clock;
    order *orders; /* oldest first */
    int64_t last_id, volume;
    uint64_t trades;
} book;

static void fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
}

static void check(tickline_status status) {
    if (status != TICKLINE_OK) fail(tickline_last_error());
}

static uint64_t mix(uint64_t hash, int64_t a, int64_t b, int64_t c) {
    const uint64_t prime = UINT64_C(0x100000001b3);
    return ((((hash ^ (uint64_t)a) * prime) ^ (uint64_t)b) * prime ^ (uint64_t)c) * prime;
}

static order *best(int64_t side) {
    order *found = NULL;
    for (order *each = book.orders; each; each = each->next)
        if (each->side == side && (!found || side * (each->price - found->price) > 0)) found = each;
    return found;
}

/* The link that points to `wanted`; with NULL, the end of the list. */
static order **link_to(const order *wanted) {
    order **link = &book.orders;
    while (*link != wanted) link = &(*link)->next;
    return link;
}

/* The timer's `drop` frees the order. */
static void withdraw(void *user, int64_t deadline_ns) {
    (void)deadline_ns;
    *link_to(user) = ((order *)user)->next;
}

static void handle(void *user, const char *name, const void *data, size_t size) {
    char line[LINE_BYTES] = "", word[8] = "";
    unsigned short amount = 0, price = 0;
    (void)user;
    memcpy(line, data, size < sizeof line ? size : sizeof line - 1);
    int fields = sscanf(line, "%7s %hu %hu", word, &amount, &price);
    int64_t side = !strcmp(word, "buy") - !strcmp(word, "sell"), quantity = amount;
    if (fields != 3 || !side) fail("a line is not an order");
    check(tickline_record_input(book.clock, name, data, size));
    int64_t now_ns = tickline_now_ns(book.clock);
    for (order *resting; quantity && (resting = best(-side)) && side * (price - resting->price) >= 0;) {
        int64_t traded = quantity < resting->quantity ? quantity : resting->quantity;
        quantity -= traded;
        resting->quantity -= traded;
        book.volume += traded;
        book.trades = mix(book.trades, now_ns, resting->price, traded);
        if (!resting->quantity) {
            withdraw(resting, now_ns);
            check(tickline_timer_cancel(book.clock, resting->expiry));
        }
    }
    if (quantity) {
        order *rest = malloc(sizeof *rest);
        if (!rest) fail("out of memory");
        *rest = (order){++book.last_id, side, price, quantity, 0, NULL};
        *link_to(NULL) = rest;
        tickline_callback expire = {withdraw, rest, free};
        check(tickline_timer_at(book.clock, now_ns + LIFE_NS, expire, &rest->expiry));
    }
}

static void publish(void *user, int64_t planned_ns) {
    int64_t late_ns = tickline_now_ns(book.clock) - planned_ns;
    order *bid = best(1), *ask = best(-1);
    uint64_t hash = book.trades;
    (void)user;
    for (order *each = book.orders; each; each = each->next)
        hash = mix(hash, each->id, each->price, each->quantity);
    /* A replay keeps a mismatch, and ends with it. */
    tickline_record_checkpoint(book.clock, "book", hash);
    printf("bid %" PRId64 " ask %" PRId64 " volume %" PRId64 " hash %016" PRIx64 " late %" PRId64 "ns\n",
           bid ? bid->price : 0, ask ? ask->price : 0, book.volume, hash, late_ns);
    fflush(stdout);
}

static void start(void) {
    check(tickline_timer_every(book.clock, SECOND_NS, (tickline_callback){publish, NULL, NULL}, NULL));
}

/* The live loop: orders from standard input, and timers from the system clock. */
static void record(const char *path) {
    tickline_clock *clock;
    struct pollfd sources[2] = {{-1, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    char buffer[4096], line[LINE_BYTES];
    size_t length = 0;
    check(tickline_clock_new_system(&clock));
    check(tickline_fd(clock, &sources[0].fd));
    check(tickline_record_open(clock, path, NULL, &book.clock));
    start();
    for (;;) {
        if (poll(sources, 2, -1) < 0) continue;
        check(tickline_dispatch(clock));
        if (!sources[1].revents) continue;
        ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
        if (count <= 0) break;
        for (ssize_t index = 0; index < count; index++) {
            if (buffer[index] == '\n') {
                handle(NULL, "order", line, length);
                length = 0;
            } else if (length < sizeof line) {
                line[length++] = buffer[index];
            }
        }
    }
    check(tickline_record_finish(book.clock));
    tickline_clock_free(clock);
}

static void replay(const char *path) {
    uint64_t checkpoints;
    check(tickline_replay_open(path, &book.clock));
    start();
    check(tickline_replay_run(book.clock, handle, NULL, &checkpoints));
    fprintf(stderr, "%" PRIu64 " checkpoints matched\n", checkpoints);
}

int main(int count, char **arguments) {
    if (count == 3 && !strcmp(arguments[1], "record")) record(arguments[2]);
    else if (count == 3 && !strcmp(arguments[1], "replay")) replay(arguments[2]);
    else fail("usage: order_book record FILE | replay FILE");
    tickline_clock_free(book.clock);
    return 0;
}
