/* A C library that links its own copy of the core, with just enough Node-API to be called. */

#include <node_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickline.h>

static tickline_clock *timeline;
static char log_text[256];
static pthread_t advancer;

static void check(napi_env env, tickline_status status) {
    if (status != TICKLINE_OK) napi_throw_error(env, NULL, tickline_last_error());
}

static void note(const char *name) {
    size_t used = strlen(log_text);
    snprintf(log_text + used, sizeof log_text - used, "%s@%lld ", name,
             (long long)(tickline_now_ns(timeline) / 1000000));
}

static void fire(void *name, int64_t deadline_ns) {
    (void)deadline_ns;
    note(name);
}

static napi_value argument(napi_env env, napi_callback_info info, size_t index) {
    napi_value values[2];
    size_t count = 2;
    napi_get_cb_info(env, info, &count, values, NULL, NULL);
    return values[index];
}

static int64_t time_ns(napi_env env, napi_value ms) {
    int64_t value = 0;
    napi_get_value_int64(env, ms, &value);
    return value * 1000000;
}

static char *copy_of(napi_env env, napi_value name) {
    char *text = calloc(16, 1);
    napi_get_value_string_utf8(env, name, text, 16, NULL);
    return text;
}

static napi_value use(napi_env env, napi_callback_info info) {
    void *borrowed = NULL;
    napi_get_value_external(env, argument(env, info, 0), &borrowed);
    tickline_clock_free(timeline);
    check(env, tickline_clock_clone(borrowed, &timeline));
    log_text[0] = '\0';
    return NULL;
}

static napi_value arm(napi_env env, napi_callback_info info) {
    tickline_callback callback = {fire, copy_of(env, argument(env, info, 0)), free};
    check(env, tickline_timer_at(timeline, time_ns(env, argument(env, info, 1)), callback, NULL));
    return NULL;
}

static napi_value write_log(napi_env env, napi_callback_info info) {
    char *name = copy_of(env, argument(env, info, 0));
    note(name);
    free(name);
    return NULL;
}

static napi_value read_log(napi_env env, napi_callback_info info) {
    napi_value text;
    (void)info;
    napi_create_string_utf8(env, log_text, NAPI_AUTO_LENGTH, &text);
    return text;
}

static napi_value advance_to(napi_env env, napi_callback_info info) {
    check(env, tickline_advance_to(timeline, time_ns(env, argument(env, info, 0))));
    return NULL;
}

static void *advance(void *target_ns) {
    return (void *)(intptr_t)tickline_advance_to(timeline, (intptr_t)target_ns);
}

static napi_value advance_on_thread(napi_env env, napi_callback_info info) {
    pthread_create(&advancer, NULL, advance, (void *)(intptr_t)time_ns(env, argument(env, info, 0)));
    pthread_detach(advancer);
    return NULL;
}

NAPI_MODULE_INIT() {
    const char *names[] = {"use", "arm", "note", "log", "advanceTo", "advanceOnThread"};
    napi_callback functions[] = {use, arm, write_log, read_log, advance_to, advance_on_thread};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        napi_value function;
        napi_create_function(env, names[index], NAPI_AUTO_LENGTH, functions[index], NULL, &function);
        napi_set_named_property(env, exports, names[index], function);
    }
    return exports;
}
