#include "kernels/copy.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/loops.h"
#include "kernels/parallel.h"
#include "kernels/walk.h"

enum { IN, OUT };

void fill_elements(void *out, const void *element, size_t size, size_t count)
{
    if (count == 0)
        return;
    if (memcmp(element, (const char *)element + 1, size - 1) == 0) {
        memset(out, *(const unsigned char *)element, size * count);
        return;
    }
    memcpy(out, element, size);
    for (size_t done = size, total = size * count; done < total; done *= 2)
        memcpy((char *)out + done, out, min_size(done, total - done));
}

static inline void copy_steps(const char *in, int64_t in_step, char *out, int64_t out_step,
                              size_t size, size_t count)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        memcpy(out + i * out_step * (int64_t)size, in + i * in_step * (int64_t)size, size);
}

/* A constant size lets the compiler inline memcpy. */
static void copy_row(const char *in, int64_t in_step, char *out, int64_t out_step, size_t size,
                     size_t count)
{
    if (in_step == 1 && out_step == 1)
        memcpy(out, in, count * size);
    else if (size == 1)
        copy_steps(in, in_step, out, out_step, 1, count);
    else if (size == 2)
        copy_steps(in, in_step, out, out_step, 2, count);
    else if (size == 4)
        copy_steps(in, in_step, out, out_step, 4, count);
    else
        copy_steps(in, in_step, out, out_step, size, count);
}

/* The axis along which the input is dense, if it and the last one make a matrix transposition. */
static int transposed_axis(const walk *w, size_t size)
{
    if ((size != 1 && size != 4) || w->steps[IN] <= 1 || w->steps[OUT] != 1)
        return -1;
    int axis = w->shape.rank - 2;
    while (axis >= 0 && (w->strides[IN][axis] != 1 || w->strides[OUT][axis] <= 0))
        axis--;
    return axis;
}

void copy_strided(const shape *s, size_t size, const void *in, const int64_t *in_strides, void *out,
                  const int64_t *out_strides)
{
    walk w = {.shape = *s};
    memcpy(w.strides[IN], in_strides, (size_t)s->rank * sizeof *in_strides);
    memcpy(w.strides[OUT], out_strides, (size_t)s->rank * sizeof *out_strides);
    if (!walk_start(&w))
        return;
    int axis = transposed_axis(&w, size);
    transpose_loop *transpose = NULL;
    size_t columns = 0;
    if (axis >= 0) {
        transpose = size == 1 ? loops_for_cpu()->transpose_bytes : loops_for_cpu()->transpose_words;
        columns = (size_t)w.shape.dims[axis];
        w.shape.dims[axis] = 1;
    }
    do {
        const char *from = (const char *)in + w.offsets[IN] * (int64_t)size;
        char *to = (char *)out + w.offsets[OUT] * (int64_t)size;
        if (transpose)
            transpose(from, (size_t)w.steps[IN], to, (size_t)w.strides[OUT][axis], w.length,
                      columns);
        else
            copy_row(from, w.steps[IN], to, w.steps[OUT], size, w.length);
    } while (walk_next(&w));
}

/* Threads take slabs that are thick enough for a transposition's blocks. */
enum { SLAB = 16 };

typedef struct copy_job {
    const shape *shape;
    int axis;
    size_t size;
    const char *in;
    const int64_t *in_strides;
    char *out;
    const int64_t *out_strides;
} copy_job;

static void copy_slabs(const void *context, size_t first, size_t end)
{
    const copy_job *job = context;
    shape part = *job->shape;
    int64_t start = (int64_t)first * SLAB, size = (int64_t)job->size;
    part.dims[job->axis] = min_int((int64_t)end * SLAB, part.dims[job->axis]) - start;
    copy_strided(&part, job->size, job->in + start * job->in_strides[job->axis] * size,
                 job->in_strides, job->out + start * job->out_strides[job->axis] * size,
                 job->out_strides);
}

void copy_strided_on(thread_pool *pool, const shape *s, size_t size, const void *in,
                     const int64_t *in_strides, void *out, const int64_t *out_strides)
{
    int axis = 0;
    while (axis < s->rank && s->dims[axis] < 4 * SLAB)
        axis++;
    if (axis == s->rank || thread_pool_size(pool) == 1) {
        copy_strided(s, size, in, in_strides, out, out_strides);
        return;
    }
    size_t slabs = parts_of((size_t)s->dims[axis], SLAB);
    parallel_ranges(pool, slabs, shape_count(s) / slabs, copy_slabs,
                    &(copy_job){s, axis, size, in, in_strides, out, out_strides});
}

static inline void copy_each(const char *in, const int64_t *indices, const void *fill, size_t size,
                             char *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, indices[i] < 0 ? fill : in + (size_t)indices[i] * size, size);
}

void copy_indexed(const void *in, const int64_t *indices, const void *fill, size_t size, void *out,
                  size_t count)
{
    if (size == 1)
        copy_each(in, indices, fill, 1, out, count);
    else if (size == 4)
        copy_each(in, indices, fill, 4, out, count);
    else
        copy_each(in, indices, fill, size, out, count);
}

static bool is_identity(const mapped_copy *copy, int axis)
{
    for (int64_t i = 0; i < copy->to->dims[axis]; i++)
        if (copy->maps[axis][i] != i)
            return false;
    return copy->from->dims[axis] == copy->to->dims[axis];
}

/* Axes from `plain` on are copied as they are. */
static void copy_axis(const mapped_copy *copy, int axis, int plain, const char *in, char *out)
{
    size_t count = (size_t)copy->to->dims[axis], in_bytes = copy->size, out_count = 1;
    for (int i = axis + 1; i < copy->to->rank; i++) {
        in_bytes *= (size_t)copy->from->dims[i];
        out_count *= (size_t)copy->to->dims[i];
    }
    if (axis + 1 == plain && out_count == 1) {
        copy_indexed(in, copy->maps[axis], copy->fill, copy->size, out, count);
        return;
    }
    for (size_t i = 0; i < count; i++, out += out_count * copy->size) {
        int64_t index = copy->maps[axis][i];
        if (index < 0)
            fill_elements(out, copy->fill, copy->size, out_count);
        else if (axis + 1 == plain)
            memcpy(out, in + (size_t)index * in_bytes, in_bytes);
        else
            copy_axis(copy, axis + 1, plain, in + (size_t)index * in_bytes, out);
    }
}

void copy_mapped(const mapped_copy *copy, const void *in, void *out)
{
    int plain = copy->to->rank;
    while (plain > 0 && is_identity(copy, plain - 1))
        plain--;
    if (plain == 0)
        memcpy(out, in, shape_count(copy->to) * copy->size);
    else
        copy_axis(copy, 0, plain, in, out);
}
