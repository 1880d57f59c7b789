/* Operations on lanes that compilers do not find by themselves, for the instruction set that the
 * including file is built for. */
#ifndef KERNELS_LANE_MATH_H
#define KERNELS_LANE_MATH_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "kernels/lanes.h"

#define SPLAT(x) ((x) - (float_lanes){0})

/* The larger and the smaller are `b` if either is NaN. multiply_add rounds once if the processor
 * can. */
#ifdef NNPROBE_AVX512_KERNEL
#include <immintrin.h>

static ALWAYS_INLINE float_lanes multiply_add(float_lanes a, float_lanes b, float_lanes sums)
{
    return _mm512_fmadd_ps(a, b, sums);
}

static ALWAYS_INLINE float_lanes larger_lanes(float_lanes a, float_lanes b)
{
    return _mm512_max_ps(a, b);
}

static ALWAYS_INLINE float_lanes smaller_lanes(float_lanes a, float_lanes b)
{
    return _mm512_min_ps(a, b);
}

static ALWAYS_INLINE signed_lanes byte_lanes(const void *at, bool is_signed)
{
    __m128i narrow = _mm_loadu_si128(at);
    return (signed_lanes)(is_signed ? _mm512_cvtepi8_epi32(narrow) : _mm512_cvtepu8_epi32(narrow));
}

#elif defined(NNPROBE_AVX2_KERNEL)
#include <immintrin.h>

static ALWAYS_INLINE float_lanes multiply_add(float_lanes a, float_lanes b, float_lanes sums)
{
    return _mm256_fmadd_ps(a, b, sums);
}

static ALWAYS_INLINE float_lanes larger_lanes(float_lanes a, float_lanes b)
{
    return _mm256_max_ps(a, b);
}

static ALWAYS_INLINE float_lanes smaller_lanes(float_lanes a, float_lanes b)
{
    return _mm256_min_ps(a, b);
}

static ALWAYS_INLINE float_lanes chosen_lanes(signed_lanes takes_a, float_lanes a, float_lanes b)
{
    return _mm256_blendv_ps(b, a, (__m256)takes_a);
}

static ALWAYS_INLINE signed_lanes byte_lanes(const void *at, bool is_signed)
{
    __m128i narrow = _mm_loadl_epi64(at);
    return (signed_lanes)(is_signed ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow));
}

#else

static ALWAYS_INLINE float_lanes multiply_add(float_lanes a, float_lanes b, float_lanes sums)
{
#ifdef __aarch64__
    /* With the intrinsic, GCC copies the sums from register to register at every step. */
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
#else
    return sums + a * b;
#endif
}

static ALWAYS_INLINE float_lanes chosen_lanes(signed_lanes takes_a, float_lanes a, float_lanes b)
{
    return (float_lanes)((takes_a & (signed_lanes)a) | (~takes_a & (signed_lanes)b));
}

#ifdef __wasm_simd128__
#include <wasm_simd128.h>

static ALWAYS_INLINE float_lanes larger_lanes(float_lanes a, float_lanes b)
{
    return (float_lanes)wasm_f32x4_pmax((v128_t)b, (v128_t)a);
}

static ALWAYS_INLINE float_lanes smaller_lanes(float_lanes a, float_lanes b)
{
    return (float_lanes)wasm_f32x4_pmin((v128_t)b, (v128_t)a);
}

static ALWAYS_INLINE signed_lanes byte_lanes(const void *at, bool is_signed)
{
    v128_t four = wasm_v128_load32_zero(at);
    return is_signed ? wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(four))
                     : wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(four));
}

#else

static ALWAYS_INLINE float_lanes larger_lanes(float_lanes a, float_lanes b)
{
    return chosen_lanes(a > b, a, b);
}

static ALWAYS_INLINE float_lanes smaller_lanes(float_lanes a, float_lanes b)
{
    return chosen_lanes(a < b, a, b);
}

/* Each lane takes its byte to the top, and back down with or without the sign. */
static ALWAYS_INLINE signed_lanes byte_lanes(const void *at, bool is_signed)
{
    uint32_t four;
    memcpy(&four, at, sizeof four);
    word_lanes raised = (four + (word_lanes){0}) << (word_lanes){24, 16, 8, 0};
    return is_signed ? (signed_lanes)raised >> 24 : (signed_lanes)(raised >> 24);
}
#endif
#endif

static ALWAYS_INLINE word_lanes word_in_lanes(const void *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word + (word_lanes){0};
}

static ALWAYS_INLINE float_lanes absolute_lanes(float_lanes x)
{
    return (float_lanes)((word_lanes)x & INT32_MAX);
}

/* Both keep NaN. */
static inline float clamp_float(float x, float low, float high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

static ALWAYS_INLINE float_lanes clamp_lanes(float_lanes x, float low, float high)
{
    return smaller_lanes(SPLAT(high), larger_lanes(SPLAT(low), x));
}

#endif
