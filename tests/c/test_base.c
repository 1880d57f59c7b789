#include "checks.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/name_map.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/thread_pool.h"

TEST(arena_memory_is_zeroed_aligned_and_separate)
{
    arena a = {0};
    uint8_t *pieces[200];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t size = i * i + 1;
        pieces[i] = ARENA_NEW(&a, uint8_t, size);
        assert_int_equal((uintptr_t)pieces[i] % 8, 0);
        assert_int_equal(pieces[i][0] | pieces[i][size - 1], 0);
        memset(pieces[i], (int)i, size);
    }
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        assert_true(pieces[i][0] == i && pieces[i][i * i] == i);
    assert_null(arena_alloc(&a, SIZE_MAX / 2, 4));
    arena_free(&a);
}

TEST(lists_keep_their_items_as_they_grow)
{
    arena a = {0};
    LIST_OF(size_t) list = {0};
    for (size_t i = 0; i < 1000; i++)
        assert_true(LIST_PUSH(&a, &list, i * 3));
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.items[i], i * 3);
    assert_int_equal(list.count, 1000);
    arena_free(&a);
}

TEST(large_arena_blocks_are_zeroed_and_separate)
{
    const size_t sizes[] = {(1 << 20) - 8, 40, 1 << 20, 3 << 20, 700000, 700000, 24};
    unsigned char *pieces[COUNT_OF(sizes)];
    arena a = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_non_null(pieces[i] = arena_alloc(&a, sizes[i], 1));
        assert_true(pieces[i][0] == 0 && memcmp(pieces[i], pieces[i] + 1, sizes[i] - 1) == 0);
        memset(pieces[i], (int)i + 1, sizes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_true(pieces[i][0] == i + 1 && memcmp(pieces[i], pieces[i] + 1, sizes[i] - 1) == 0);
    arena_free(&a);
}

TEST(name_map_finds_the_latest_number)
{
    arena a = {0};
    name_map map = {0};
    assert_int_equal(name_map_find(&map, "", 0), -1);
    for (int i = 0; i < 3000; i++) {
        const char *name = arena_format(&a, "n%d", i % 2000);
        assert_true(name_map_put(&map, &a, name, strlen(name), i));
    }
    assert_int_equal(map.count, 2000);
    assert_int_equal(name_map_find(&map, "n1999", 5), 1999);
    assert_int_equal(name_map_find(&map, "n1999", 4), 2199);
    assert_int_equal(name_map_find(&map, "n2000", 5), -1);
    arena_free(&a);
}

TEST(slices_do_not_wrap)
{
    bytes all = BYTES("abcdef"), part = {0};
    assert_true(bytes_slice(all, 6, 0, &part));
    assert_false(bytes_slice(all, 7, 0, &part));
    assert_false(bytes_slice(all, 2, UINT64_MAX, &part));
    assert_true(bytes_slice(all, 2, 3, &part) && bytes_equal(part, "cde"));
    assert_refused(bytes_range(part, 1, 8, &part, &err), "8 bytes needed at offset 3, 2 left");
}

TEST(every_half_converts_exactly)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                           : exponent == 0 ? ldexp(fraction, -24)
                                           : ldexp(1024 + fraction, exponent - 25);
        float converted = float_from_half((uint16_t)bits);
        assert_true(isnan(magnitude) ? isnan(converted) : fabsf(converted) == magnitude);
        assert_int_equal(float_to_bits(converted) >> 31, bits >> 15);
    }
}

TEST(messages_gain_context_and_stay_one_line)
{
    nnprobe_error err;
    error_format(&err, "bad \"%s\"", "a\nb\033[2J\xFF");
    error_prefix(&err, "node %d", 3);
    assert_string_equal(err.message, "node 3: bad \"a?b?[2J?\"");
    error_prefix(&err, "%5000s", "a long name");
    assert_non_null(strstr(err.message, "node 3: bad"));
}

TEST(weights_stay_in_the_models_folder)
{
    arena a = {0};
    const char *path;
    assert_ok(path_beside(&a, "src/base/path.c", NULL, "path.h", &path, &err));
    assert_string_equal(path, "src/base/path.h");
    assert_refused(path_beside(&a, "src/base/path.c", NULL, "../wire/zip.h", &path, &err),
                   "inside");
    assert_refused(path_beside(&a, "src/base/path.c", NULL, "/weights", &path, &err), "inside");
    arena_free(&a);
}

enum { TASKS = 500, WORKERS = 4 };

typedef struct tally {
    atomic_int calls[TASKS], busy[WORKERS], clashes;
} tally;

static void count_call(void *context, size_t index, size_t worker)
{
    tally *t = context;
    if (worker >= WORKERS || t->busy[worker]++ != 0) {
        t->clashes++;
        return;
    }
    t->calls[index]++;
    t->busy[worker]--;
}

typedef struct nesting {
    thread_pool *pool;
    tally inner[WORKERS];
} nesting;

static void run_inner_job(void *context, size_t index, size_t worker)
{
    (void)worker;
    nesting *n = context;
    thread_pool_run(n->pool, TASKS, count_call, &n->inner[index]);
}

TEST(a_task_may_use_the_pool_that_runs_it)
{
    nesting n = {0};
    assert_ok(thread_pool_create(WORKERS, &n.pool, &err));
    thread_pool_run(n.pool, WORKERS, run_inner_job, &n);
    for (size_t i = 0; i < (size_t)WORKERS * TASKS; i++)
        assert_int_equal(n.inner[i / TASKS].calls[i % TASKS], 1);
    thread_pool_destroy(n.pool);
}

TEST(the_pool_runs_each_task_once)
{
    thread_pool *pool;
    tally t = {0};
    assert_ok(thread_pool_create(WORKERS, &pool, &err));
    assert_int_equal(thread_pool_size(pool), WORKERS);
    for (size_t count = 0; count < TASKS; count++)
        thread_pool_run(pool, count, count_call, &t);
    thread_pool_run(NULL, TASKS, count_call, &t);
    for (size_t i = 0; i < TASKS; i++)
        assert_int_equal(t.calls[i], TASKS - i);
    assert_int_equal(t.clashes, 0);
    thread_pool_destroy(pool);
}

static void starve_on_a_worker(void *context, size_t index, size_t worker)
{
    (void)index;
    atomic_bool *has_happened = context;
    if (worker > 0) {
        shortage_note();
        *has_happened = true;
    }
    while (!*has_happened)
        sched_yield();
}

TEST(a_shortage_on_a_worker_fails_only_that_call)
{
    thread_pool *pool;
    atomic_bool has_happened = false;
    assert_ok(thread_pool_create(2, &pool, &err));
    shortage_enter_call();
    thread_pool_run(pool, 2, starve_on_a_worker, &has_happened);
    assert_refused(shortage_check(NNPROBE_OK, &err), "out of memory");
    shortage_leave_call();
    shortage_enter_call();
    assert_ok(shortage_check(NNPROBE_OK, &err));
    shortage_leave_call();
    thread_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_memory_is_zeroed_aligned_and_separate),
        cmocka_unit_test(lists_keep_their_items_as_they_grow),
        cmocka_unit_test(large_arena_blocks_are_zeroed_and_separate),
        cmocka_unit_test(name_map_finds_the_latest_number),
        cmocka_unit_test(slices_do_not_wrap),
        cmocka_unit_test(every_half_converts_exactly),
        cmocka_unit_test(messages_gain_context_and_stay_one_line),
        cmocka_unit_test(weights_stay_in_the_models_folder),
        cmocka_unit_test(the_pool_runs_each_task_once),
        cmocka_unit_test(a_task_may_use_the_pool_that_runs_it),
        cmocka_unit_test(a_shortage_on_a_worker_fails_only_that_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
