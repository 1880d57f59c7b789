/* Every small model, cut short and changed at random, is either read or refused in one line. Run
 * under a sanitizer, this also shows that no reader leaves the file's bytes. */
#include "checks.h"

#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/numbers.h"
#include "base/path.h"
#include "base/random.h"
#include "formats/load.h"
#include "graph/order.h"
#include "nnprobe/nnprobe.h"

enum { LARGEST_FILE = 24 << 10, LARGEST_TENSOR = 1 << 16 };

static void use_constant(const value *v)
{
    nnprobe_error err;
    tensor t = {0};
    if (v->constant && shape_is_known(&v->shape) &&
        (uint64_t)shape_product(&v->shape, 0, v->shape.rank) <= LARGEST_TENSOR &&
        value_load(v, &t, &err) == NNPROBE_OK) {
        assert_true(shape_equal(&t.shape, &v->shape));
        crc32(0, t.data, (uInt)tensor_bytes(&t));
    }
    tensor_release(&t);
    arena a = {0};
    bytes *strings;
    if (v->constant && v->dtype == DTYPE_STRING &&
        value_load_strings(v, &a, &strings, &err) == NNPROBE_OK)
        for (size_t i = 0; i < shape_count(&v->shape); i++)
            crc32(0, strings[i].data, (uInt)strings[i].size);
    arena_free(&a);
}

static void check_ids(const model *m, const id_list *ids, value_id lowest)
{
    for (size_t i = 0; i < ids->count; i++)
        assert_true(ids->items[i] >= lowest && ids->items[i] < (value_id)m->values.count);
}

static void use_model(model *m)
{
    assert_non_null(m->main);
    for (size_t i = 0; i < m->values.count; i++)
        use_constant(m->values.items[i]);
    for (size_t i = 0; i < m->graphs.count; i++) {
        const graph *g = m->graphs.items[i];
        check_ids(m, &g->inputs, 0);
        check_ids(m, &g->outputs, 0);
        for (const node *n = g->nodes; n < g->nodes + g->node_count; n++) {
            check_ids(m, &n->inputs, NO_VALUE);
            check_ids(m, &n->outputs, NO_VALUE);
            for (size_t k = 0; k < n->attributes.count; k++)
                if (n->attributes.items[k].kind == ATTRIBUTE_TENSOR)
                    use_constant(n->attributes.items[k].tensor);
        }
        nnprobe_error err;
        node_list order;
        if (graph_order(m, g, &m->arena, &order, &err) == NNPROBE_OK)
            assert_int_equal(order.count, g->node_count);
    }
}

/* However the walk ends, the JSON is closed. */
static void try_dump(const char *path)
{
    nnprobe_error err;
    char *written;
    size_t size;
    FILE *out = open_memstream(&written, &size);
    assert_non_null(out);
    nnprobe_dump_text(path, NULL, out, &err);
    nnprobe_dump_json(path, out, &err);
    assert_int_equal(fclose(out), 0);
    assert_string_equal(written + size - 3, "\n}\n");
    free(written);
}

/* A sanitizer cannot see reads past a mapping's end, but a gzip file is unpacked onto the heap. */
static void try_contents(const char *path, const uint8_t *contents, size_t size)
{
    unlink(path);
    gzFile file = gzopen(path, "wb0");
    assert_true(file && gzwrite(file, contents, (unsigned)size) == (int)size && !gzclose(file));
    model *m;
    nnprobe_error err = {""};
    if (model_load(path, &m, &err) == NNPROBE_OK)
        use_model(m);
    else
        assert_true(strstr(err.message, path) == err.message && !strchr(err.message, '\n'));
    model_free(m);
    try_dump(path);
}

static void mutate(uint8_t *contents, size_t size, uint64_t *seed)
{
    static const uint8_t EDGES[] = {0, 1, 2, 0x7F, 0x80, 0xFF, '0', '9', '-'};
    for (uint64_t changes = 1 + random_next(seed) % 3; changes > 0; changes--) {
        uint8_t *place = &contents[random_next(seed) % size];
        uint64_t choice = random_next(seed);
        if (choice % 2)
            *place = EDGES[choice / 2 % COUNT_OF(EDGES)];
        else
            *place ^= 1 << choice / 2 % 8;
    }
}

static void damage(bytes original, const char *scratch_path)
{
    const char *setting = getenv("NNPROBE_MUTATIONS");
    size_t mutations = setting ? strtoul(setting, NULL, 10) : 40, cuts = mutations / 5;
    uint64_t seed = original.size;
    uint8_t copy[LARGEST_FILE];
    for (size_t i = 0; i < cuts; i++)
        try_contents(scratch_path, original.data, random_next(&seed) % original.size);
    for (size_t i = 0; i < mutations; i++) {
        memcpy(copy, original.data, original.size);
        mutate(copy, original.size, &seed);
        try_contents(scratch_path, copy, original.size);
    }
}

static void damage_models_under(const char *folder)
{
    char scratch[] = P_tmpdir "/nnprobe-XXXXXX", path[sizeof scratch + 8];
    assert_non_null(mkdtemp(scratch));
    snprintf(path, sizeof path, "%s/model", scratch);
    size_t count = 0;
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, NULL);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        model *m = NULL;
        nnprobe_error err;
        if (entry->fts_info == FTS_F && entry->fts_statp->st_size <= LARGEST_FILE &&
            model_load(entry->fts_path, &m, &err) == NNPROBE_OK &&
            m->contents.size <= LARGEST_FILE) {
            damage(m->contents, path);
            count++;
        }
        model_free(m);
    }
    fts_close(walk);
    unlink(path);
    rmdir(scratch);
    assert_true(count > 0);
}

TEST(examples)
{
    damage_models_under("examples");
}

TEST(public_models)
{
    const char *folder = getenv("NNPROBE_SHARED") ? getenv("NNPROBE_SHARED") : "../shared";
    if (!path_is_folder(folder) && !getenv("NNPROBE_REQUIRE_CORPUS"))
        skip();
    damage_models_under(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples),
        cmocka_unit_test(public_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
