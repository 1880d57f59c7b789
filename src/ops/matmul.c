#include "ops/matmul.h"

#include "kernels/gemm.h"
#include "ops/support.h"

/* The size of an operand's rows (0) or columns (1), as it enters the product. */
static dim side(const shape *s, bool transposed, int which)
{
    return s->dims[s->rank - 2 + (which != transposed)];
}

static shape batch_shape(const shape *s)
{
    shape batch = *s;
    batch.rank -= 2;
    return batch;
}

static nnprobe_status matmul_infer(const op_call *call, nnprobe_error *err)
{
    const matmul_params *p = call->params;
    const shape *a = &call->inputs[0].shape, *b = &call->inputs[1].shape;
    TRY(op_check_same_types(call, 0, err));
    if (a->rank < 2 || b->rank < 2 ||
        dims_differ(side(a, p->transpose_a, 1), side(b, p->transpose_b, 0)))
        return error_invalid(err, "matrices of %s%s and %s%s cannot be multiplied",
                             shape_format(a).text, p->transpose_a ? " (transposed)" : "",
                             shape_format(b).text, p->transpose_b ? " (transposed)" : "");
    shape left = batch_shape(a), right = batch_shape(b), result;
    TRY(shape_broadcast(&left, &right, &result, err));
    result.dims[result.rank++] = side(a, p->transpose_a, 0);
    result.dims[result.rank++] = side(b, p->transpose_b, 1);
    return op_result(call, call->inputs[0].dtype, &result);
}

/* The operand's matrix for one matrix of the result. */
static matrix matrix_of(const tensor *t, bool transposed, const shape *result, size_t index)
{
    const shape *s = &t->shape;
    size_t width = (size_t)s->dims[s->rank - 1], stride = width * (size_t)s->dims[s->rank - 2],
           at = 0;
    for (int back = 3; back <= s->rank; back++) {
        size_t own = (size_t)s->dims[s->rank - back],
               all = (size_t)result->dims[result->rank - back];
        at += own == 1 ? 0 : index % all * stride;
        index /= all;
        stride *= own;
    }
    return (matrix){tensor_at(t, at), transposed ? 1 : width, transposed ? width : 1};
}

typedef struct matmul_job {
    const op_call *call;
    gemm_problem sizes;
} matmul_job;

static void run_tile(void *context, size_t index, size_t worker)
{
    (void)worker;
    const matmul_job *job = context;
    const matmul_params *p = job->call->params;
    const tensor *out = &job->call->outputs[0];
    gemm_problem problem = job->sizes;
    size_t tiles = gemm_tile_count(&problem), batch = index / tiles;
    problem.a = matrix_of(&job->call->inputs[0], p->transpose_a, &out->shape, batch);
    problem.b = matrix_of(&job->call->inputs[1], p->transpose_b, &out->shape, batch);
    problem.c = matrix_of(out, false, &out->shape, batch);
    gemm_tile(&problem, index % tiles);
}

static nnprobe_status matmul_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)original, (void)err;
    const matmul_params *p = call->params;
    const tensor *out = &call->outputs[0];
    size_t columns = (size_t)side(&out->shape, false, 1), all_rows = tensor_count(out) / columns;
    /* A stack of matrices times a single one is one tall product. */
    bool is_tall = !p->transpose_a && call->inputs[1].shape.rank == 2;
    size_t rows = is_tall ? all_rows : (size_t)side(&out->shape, false, 0);
    matmul_job job = {
        call, {out->dtype, rows, columns, (size_t)side(&call->inputs[0].shape, p->transpose_a, 1)}};
    thread_pool_run(call->pool, all_rows / rows * gemm_tile_count(&job.sizes), run_tile, &job);
    return NNPROBE_OK;
}

static nnprobe_status matmul_run(const op_call *call, nnprobe_error *err)
{
    return op_run_as(compute_type(call->inputs[0].dtype), matmul_compute, call, err);
}

static dim matmul_cost(const op_call *call)
{
    const shape *result = &call->outputs[0].shape;
    dim depth = side(&call->inputs[0].shape, ((const matmul_params *)call->params)->transpose_a, 1);
    return dim_multiply(shape_product(result, 0, result->rank), depth);
}

const core_op op_matmul = {
    .name = "a matrix product",
    .inputs = {2, 2},
    .dtypes = DTYPES_INT | DTYPES_FLOAT,
    .infer = matmul_infer,
    .run = matmul_run,
    .cost = matmul_cost,
};
