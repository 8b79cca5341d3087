/* ABI version 1, as programs already built rely on it. It compiles only while tickline.h agrees.
 * Lines are only ever added: to change one is to raise TICKLINE_ABI_VERSION. */
#include <stddef.h>

#include "tickline.h"

#define VALUE(name, value) _Static_assert((name) == (value), #name " has changed")
#define TYPE(name, type) _Static_assert(_Generic((name *)0, type *: 1, default: 0), #name " has changed")
#define FIELD(name, field, pointer, offset)                                                    \
  _Static_assert(_Generic(&((name *)0)->field, pointer: offsetof(name, field), default: -1) == \
                     (offset), #name "." #field " has changed")
#define FUNCTION(result, name, ...) result (*const frozen_##name)(__VA_ARGS__) = name

#define WORD sizeof(void *)

typedef bool (*condition)(void *);
typedef void (*input_handler)(void *, const char *, const void *, size_t);

TYPE(tickline_status, int32_t);
TYPE(tickline_kind, int32_t);
TYPE(tickline_condition, condition);
TYPE(tickline_input_handler, input_handler);

VALUE(sizeof(tickline_callback), 3 * WORD);
FIELD(tickline_callback, fire, void (**)(void *, int64_t), 0);
FIELD(tickline_callback, user, void **, WORD);
FIELD(tickline_callback, drop, void (**)(void *), 2 * WORD);

VALUE(sizeof(tickline_rng), 4);
FIELD(tickline_rng, state, uint32_t *, 0);

VALUE(sizeof(tickline_record_options), 4 * WORD);
FIELD(tickline_record_options, flags, uint32_t *, 0);
FIELD(tickline_record_options, secret_names, const char *const **, WORD);
FIELD(tickline_record_options, secret_values, const char *const **, 2 * WORD);
FIELD(tickline_record_options, secret_patterns, const char *const **, 3 * WORD);

VALUE(sizeof(tickline_effect), 9 * WORD);
FIELD(tickline_effect, name, const char **, 0);
FIELD(tickline_effect, request, const void **, WORD);
FIELD(tickline_effect, request_size, size_t *, 2 * WORD);
FIELD(tickline_effect, perform, int32_t (**)(tickline_effect *), 3 * WORD);
FIELD(tickline_effect, user, void **, 4 * WORD);
FIELD(tickline_effect, response, void **, 5 * WORD);
FIELD(tickline_effect, response_capacity, size_t *, 6 * WORD);
FIELD(tickline_effect, response_size, size_t *, 7 * WORD);
FIELD(tickline_effect, error, int32_t *, 8 * WORD);

VALUE(TICKLINE_ABI_VERSION, 1);
VALUE(TICKLINE_SPAWN_NO_PRELOAD, 1);
VALUE(TICKLINE_RECORD_NO_REDACTION, 1);
VALUE(TICKLINE_OK, 0);
VALUE(TICKLINE_NULL_ARGUMENT, 1);
VALUE(TICKLINE_INVALID_ARGUMENT, 2);
VALUE(TICKLINE_OUT_OF_RANGE, 3);
VALUE(TICKLINE_ALREADY_ADVANCING, 4);
VALUE(TICKLINE_STALLED, 5);
VALUE(TICKLINE_NEEDS_SERVING, 6);
VALUE(TICKLINE_NOT_REACHED, 7);
VALUE(TICKLINE_PROGRAM_FAILED, 8);
VALUE(TICKLINE_TIMELINE_LOST, 9);
VALUE(TICKLINE_UNSUPPORTED, 10);
VALUE(TICKLINE_OS_ERROR, 11);
VALUE(TICKLINE_INTERNAL_ERROR, 12);
VALUE(TICKLINE_DIVERGED, 13);
VALUE(TICKLINE_DAMAGED, 14);
VALUE(TICKLINE_KIND_SYSTEM, 0);
VALUE(TICKLINE_KIND_VIRTUAL, 1);
VALUE(TICKLINE_KIND_ATTACHED, 2);

FUNCTION(uint32_t, tickline_abi_version, void);
FUNCTION(const char *, tickline_last_error, void);
FUNCTION(int32_t, tickline_clock_new_virtual, int64_t, tickline_clock **);
FUNCTION(int32_t, tickline_clock_new_live, int64_t, tickline_clock **);
FUNCTION(int32_t, tickline_clock_new_system, tickline_clock **);
FUNCTION(int32_t, tickline_clock_attach, tickline_clock **);
FUNCTION(int32_t, tickline_clock_clone, const tickline_clock *, tickline_clock **);
FUNCTION(int32_t, tickline_clock_copy, const tickline_clock *, tickline_clock **);
FUNCTION(void, tickline_clock_free, tickline_clock *);
FUNCTION(int32_t, tickline_clock_kind, const tickline_clock *, int32_t *);
FUNCTION(int64_t, tickline_now_ns, const tickline_clock *);
FUNCTION(int32_t, tickline_seed, const tickline_clock *, uint64_t *);
FUNCTION(int32_t, tickline_set_seed, tickline_clock *, uint64_t);
FUNCTION(int32_t, tickline_sleep_until, tickline_clock *, int64_t);
FUNCTION(int32_t, tickline_timer_at, tickline_clock *, int64_t, tickline_callback, uint64_t *);
FUNCTION(int32_t, tickline_timer_every, tickline_clock *, int64_t, tickline_callback, uint64_t *);
FUNCTION(int32_t, tickline_timer_cancel, tickline_clock *, uint64_t);
FUNCTION(int32_t, tickline_next_deadline, const tickline_clock *, int64_t *);
FUNCTION(int32_t, tickline_fd, tickline_clock *, int *);
FUNCTION(int32_t, tickline_dispatch, tickline_clock *);
FUNCTION(int32_t, tickline_advance_to, tickline_clock *, int64_t);
FUNCTION(int32_t, tickline_suspend, tickline_clock *, int64_t);
FUNCTION(int32_t, tickline_advance_until, tickline_clock *, tickline_condition, void *, int64_t);
FUNCTION(int32_t, tickline_set_stall_limit, tickline_clock *, int64_t);
FUNCTION(int32_t, tickline_hold, tickline_clock *);
FUNCTION(int32_t, tickline_release, tickline_clock *);
FUNCTION(int32_t, tickline_wall_now, const tickline_clock *, int64_t *, uint32_t *);
FUNCTION(int32_t, tickline_host_wall_now, const tickline_clock *, const char *, int64_t *,
         uint32_t *);
FUNCTION(int32_t, tickline_wall_fault, tickline_clock *, const char *, const char *);
FUNCTION(int32_t, tickline_sleep_until_wall, tickline_clock *, int64_t, uint32_t);
FUNCTION(int32_t, tickline_timer_at_wall, tickline_clock *, int64_t, uint32_t, tickline_callback,
         uint64_t *);
FUNCTION(int32_t, tickline_share, tickline_clock *, const char **);
FUNCTION(int32_t, tickline_spawn, tickline_clock *, const char *, const char *const *, uint32_t,
         int32_t *);
FUNCTION(int32_t, tickline_close, tickline_clock *);
FUNCTION(int32_t, tickline_rng_seed, tickline_rng *, uint64_t);
FUNCTION(int32_t, tickline_rng_next_u32, tickline_rng *, uint32_t *);
FUNCTION(int32_t, tickline_rng_next_double, tickline_rng *, double *);
FUNCTION(int32_t, tickline_record_open, tickline_clock *, const char *,
         const tickline_record_options *, tickline_clock **);
FUNCTION(int32_t, tickline_record_input, tickline_clock *, const char *, const void *, size_t);
FUNCTION(int32_t, tickline_record_checkpoint, tickline_clock *, const char *, uint64_t);
FUNCTION(int32_t, tickline_record_draw, tickline_clock *, const char *, void *, size_t);
FUNCTION(int32_t, tickline_record_effect, tickline_clock *, tickline_effect *);
FUNCTION(int32_t, tickline_record_finish, tickline_clock *);
FUNCTION(int32_t, tickline_replay_open, const char *, tickline_clock **);
FUNCTION(int32_t, tickline_replay_run, tickline_clock *, tickline_input_handler, void *,
         uint64_t *);

int main(void) { return frozen_tickline_abi_version() != 1; }
