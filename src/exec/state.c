#include "exec/state.h"

#include "kernels/convert.h"
#include "kernels/copy.h"

nnprobe_status state_first_contents(const value *v, tensor *out, nnprobe_error *err)
{
    if (v->constant)
        return value_load(v, out, err);
    const shape *s = v->default_shape ? v->default_shape : &v->shape;
    TRY_AT(tensor_new(v->dtype, s, out, err), err, "the state \"%s\"", v->name);
    uint64_t zero[2] = {0};
    if (v->quantization && dtype_is_integer(v->dtype))
        convert(&loops_portable, DTYPE_INT64, v->quantization->zero_points, v->dtype, zero, 1);
    fill_elements(out->data, zero, dtype_size(v->dtype), tensor_count(out));
    return NNPROBE_OK;
}
