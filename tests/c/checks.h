/* cmocka, and assertions on nnprobe's statuses. */
#ifndef TESTS_CHECKS_H
#define TESTS_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A string literal as bytes; it may hold zeros. */
#define BYTES(literal) ((bytes){(const uint8_t *)(literal), sizeof(literal) - 1, 0})

/* In both, `call` passes &err as its error. */
#define assert_ok(call)                  \
    do {                                 \
        nnprobe_error err;               \
        if ((call) != NNPROBE_OK) {      \
            fail_msg("%s", err.message); \
            __builtin_trap();            \
        }                                \
    } while (0)

#define assert_refused(call, words)                                \
    do {                                                           \
        nnprobe_error err = {""};                                  \
        assert_int_not_equal(call, NNPROBE_OK);                    \
        if (!strstr(err.message, words))                           \
            fail_msg("\"%s\" lacks \"%s\"", err.message, (words)); \
    } while (0)

#endif
