#include "kernels/planes.h"

#include "base/numbers.h"
#include "kernels/parallel.h"

typedef struct plane_job {
    const padded_planes *planes;
    plane_task *task;
    const void *context;
} plane_job;

size_t planes_at_once(const sliding *s, size_t threads)
{
    return min_size(min_size(threads, s->images), parts_of(s->images * s->cells, WORK_PER_RANGE));
}

static void pad_plane(const sliding *s, const float *in, float *padded)
{
    const sliding_axis *d = &s->axes[DEPTH], *h = &s->axes[HEIGHT], *w = &s->axes[WIDTH];
    for (size_t z = 0; z < d->input; z++)
        loops_for_cpu()->copy_rows(in + z * h->input * w->input, w->input,
                                   padded + ((d->before + z) * h->padded + h->before) * w->padded +
                                       w->before,
                                   w->padded, h->input, w->input);
}

static void visit_share(void *context, size_t index, size_t worker)
{
    (void)worker;
    const plane_job *job = context;
    const padded_planes *p = job->planes;
    const sliding *s = p->sliding;
    size_t size = s->axes[DEPTH].input * s->axes[HEIGHT].input * s->axes[WIDTH].input;
    for (size_t plane = s->images * index / p->count; plane < s->images * (index + 1) / p->count;
         plane++) {
        const float *in = p->image + plane * size;
        if (p->room)
            pad_plane(s, in, p->room + index * s->cells);
        job->task(job->context, plane, p->room ? p->room + index * s->cells : in);
    }
}

void planes_visit(const padded_planes *p, thread_pool *pool, plane_task *task, const void *context)
{
    thread_pool_run(pool, p->count, visit_share, &(plane_job){p, task, context});
}
