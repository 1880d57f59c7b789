/* Part of loops_body.h: functions of single elements. */

static void clamp(const float *in, float low, float high, float *out, size_t count)
{
    EACH(out[i] = clamp_float(in[i], low, high));
}

static void nudge(const float *restrict in, const nudging *given, float *restrict out, size_t count)
{
    const nudging by = *given;
    EACH(out[i] = sqrtf((float)(by.factor * (by.variances[i] + by.relative * square(in[i])))));
    for (size_t first = 0; first < count; first += 32) {
        uint32_t signs = (uint32_t)(by.signs >> first);
        for (uint32_t i = 0, length = (uint32_t)min_size(32, count - first); i < length; i++) {
            float x = in[first + i], size = out[first + i];
            out[first + i] =
                size < INFINITY ? x + size * (float)(int32_t)((signs >> i & 1) * 2 - 1) : x;
        }
    }
}

static void sigmoid(const float *restrict in, float *restrict out, size_t count)
{
    EACH(out[i] = -fabsf(in[i]));
    exp_floats(out, out, count);
    EACH(out[i] = (in[i] < 0 ? out[i] : 1) / (1 + out[i]));
}

static void gelu(const float *restrict in, bool by_tanh, float *restrict out, size_t count)
{
    if (by_tanh) {
        EACH(out[i] =
                 (float)GELU_TANH_SLOPE * in[i] * (1 + (float)GELU_TANH_CUBIC * in[i] * in[i]));
        tanh_floats(out, out, count);
    } else {
        EACH(out[i] = in[i] * (float)M_SQRT1_2);
        erf_floats(out, out, count);
    }
    EACH(out[i] = 0.5F * in[i] * (1 + out[i]));
}

static bool unary(const unary_params *f, const float *restrict in, float *restrict out,
                  size_t count)
{
    float alpha = (float)f->alpha, beta = (float)f->beta;
    switch (f->function) {
    case UNARY_ABS: EACH(out[i] = fabsf(in[i])); break;
    case UNARY_NEGATE: EACH(out[i] = -in[i]); break;
    case UNARY_ROUND: EACH(out[i] = rintf(in[i])); break;
    case UNARY_RECIPROCAL: EACH(out[i] = 1 / in[i]); break;
    case UNARY_SQRT: EACH(out[i] = sqrtf(in[i])); break;
    case UNARY_RSQRT: EACH(out[i] = 1 / sqrtf(in[i])); break;
    case UNARY_EXP: exp_floats(in, out, count); break;
    case UNARY_TANH: tanh_floats(in, out, count); break;
    case UNARY_ERF: erf_floats(in, out, count); break;
    case UNARY_SIGMOID: sigmoid(in, out, count); break;
    case UNARY_GELU: gelu(in, false, out, count); break;
    case UNARY_GELU_TANH: gelu(in, true, out, count); break;
    case UNARY_LEAKY_RELU: EACH(out[i] = in[i] < 0 ? alpha * in[i] : in[i]); break;
    case UNARY_HARD_SIGMOID: EACH(out[i] = clamp_float(alpha * in[i] + beta, 0, 1)); break;
    case UNARY_HARD_SWISH: EACH(out[i] = in[i] * clamp_float(in[i] + 3, 0, 6) / 6); break;
    default: return false;
    }
    return true;
}

/* Compilers vectorise only when they know the steps. */
#define EACH_PAIR_AT(a_index, b_index, result)         \
    for (size_t i = 0; i < count; i++) {               \
        operand a = left[a_index], b = right[b_index]; \
        out[i] = (result);                             \
    }
#define EACH_PAIR(result)          \
    if (row->a_step == 0)          \
        EACH_PAIR_AT(0, i, result) \
    else if (row->b_step == 0)     \
        EACH_PAIR_AT(i, 0, result) \
    else                           \
        EACH_PAIR_AT(i, i, result) \
    return true

static bool binary(binary_function f, const operand_row *row, float *restrict out)
{
    typedef float operand;
    const operand *left = row->a, *right = row->b;
    size_t count = row->count;
    switch (f) {
    case BINARY_ADD: EACH_PAIR(a + b);
    case BINARY_SUBTRACT: EACH_PAIR(a - b);
    case BINARY_MULTIPLY: EACH_PAIR((a) * (b));
    case BINARY_DIVIDE: EACH_PAIR(a / b);
    case BINARY_MINIMUM: EACH_PAIR(-larger(-a, -b));
    case BINARY_MAXIMUM: EACH_PAIR(larger(a, b));
    case BINARY_POWER: /* Normalizations square in this way. */
        if (row->b_step != 0 || right[0] != 2)
            return false;
        EACH(out[i] = left[i] * left[i]);
        return true;
    case BINARY_PRELU: EACH_PAIR(a < 0 ? a * b : a);
    default: return false;
    }
}

static bool binary_int32(binary_function f, const operand_row *row, int32_t *restrict out)
{
    typedef uint32_t operand; /* Unsigned, so that overflow wraps. */
    const operand *left = row->a, *right = row->b;
    size_t count = row->count;
    switch (f) {
    case BINARY_ADD: EACH_PAIR((int32_t)(a + b));
    case BINARY_SUBTRACT: EACH_PAIR((int32_t)(a - b));
    case BINARY_MULTIPLY: EACH_PAIR((int32_t)(a * b));
    default: return false;
    }
}

/* The least is the largest with all signs flipped. The last lanes overlap those before. */
static float extreme(const float *in, size_t count, bool is_least)
{
    float result = -INFINITY;
    if (count < LANES) {
        for (size_t i = 0; i < count; i++)
            result = larger(result, is_least ? -in[i] : in[i]);
        return is_least ? -result : result;
    }
    uint32_t flip = is_least ? 1U << 31 : 0;
    float_lanes peaks = SPLAT(-INFINITY);
    /* Only NaN, whose bits are above infinity's, carries into the top one. */
    word_lanes sizes = {0};
    for (size_t i = 0; i < count; i += 2 * LANES) {
        word_lanes a = *(const word_lanes *)(in + min_size(i, count - LANES));
        word_lanes b = *(const word_lanes *)(in + min_size(i + LANES, count - LANES));
        peaks = larger_lanes(larger_lanes((float_lanes)(a ^ flip), (float_lanes)(b ^ flip)), peaks);
        sizes |= ((a & INT32_MAX) + 0x7FFFFF) | ((b & INT32_MAX) + 0x7FFFFF);
    }
    uint32_t all_sizes = 0;
    for (int lane = 0; lane < LANES; lane++) {
        result = peaks[lane] > result ? peaks[lane] : result;
        all_sizes |= sizes[lane];
    }
    return all_sizes >> 31 ? NAN : is_least ? -result : result;
}

static double total(const float *in, size_t count)
{
    double lanes[PARTIAL_SUMS] = {0}, result = 0;
    size_t i = 0;
    for (; i + PARTIAL_SUMS <= count; i += PARTIAL_SUMS) {
        /* Unrolled, the lanes would be scalars that the compiler does not put together again. */
#pragma GCC unroll 1
        for (int lane = 0; lane < PARTIAL_SUMS; lane++)
            lanes[lane] += in[i + lane];
    }
    for (; i < count; i++)
        result += in[i];
    for (int lane = 0; lane < PARTIAL_SUMS; lane++)
        result += lanes[lane];
    return result;
}

static void add_to_totals(const float *restrict in, double *restrict totals, size_t count)
{
    EACH(totals[i] += in[i]);
}

static void softmax(const float *restrict in, bool logarithm, float *restrict out, size_t count)
{
    float peak = extreme(in, count, false);
    EACH(out[i] = in[i] - peak);
    exp_floats(out, out, count);
    float sum = (float)total(out, count), log_sum = logarithm ? logf(sum) : 0;
    if (logarithm)
        EACH(out[i] = in[i] - peak - log_sum);
    else
        EACH(out[i] /= sum);
}
