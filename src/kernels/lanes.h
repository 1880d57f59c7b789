/* Vectors as wide as the registers: 64 bytes with AVX-512, 32 with AVX2, and 16 elsewhere.
 * Compilers keep wider ones in memory. They may be loaded from any array of their elements. */
#ifndef KERNELS_LANES_H
#define KERNELS_LANES_H

#include <stdint.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

#ifdef NNPROBE_AVX512_KERNEL
enum { LANES = 16 };
#define EVEN_PLACES 0, 2, 4, 6, 8, 10, 12, 14, 17, 19, 21, 23, 25, 27, 29, 31
/* Picks runs of four words by their place in `a` and then `b`. */
#define QUAD(i) 4 * (i), 4 * (i) + 1, 4 * (i) + 2, 4 * (i) + 3
#define PICK_QUADS(a, b, i, j, k, l) SHUFFLE(word_lanes, a, b, QUAD(i), QUAD(j), QUAD(k), QUAD(l))
#elif defined(NNPROBE_AVX2_KERNEL)
enum { LANES = 8 };
/* Moving lanes between the halves of a vector is slow, so that is done once, at the end. */
#define EVEN_PLACES 0, 2, 9, 11, 4, 6, 13, 15
#define IN_ORDER(x, step) ((step) == 1 ? (x) : SHUFFLE(signed_lanes, x, x, 0, 1, 4, 5, 2, 3, 6, 7))
#else
enum { LANES = 4 };
#define EVEN_PLACES 0, 2, 5, 7
#endif

#ifndef IN_ORDER
#define IN_ORDER(x, step) (x)
#endif

enum { SHORT_LANES = 2 * LANES };
/* For sums in float64 that must have the same bits whatever the width. */
enum { PARTIAL_SUMS = 8 };

#define LANES_ALIGNED_TO(bytes) __attribute__((vector_size(4 * LANES), aligned(bytes), may_alias))

typedef float float_lanes LANES_ALIGNED_TO(4);
/* For floats in a file, which may lie at any address. */
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef float loose_lanes LANES_ALIGNED_TO(1);
typedef uint32_t word_lanes LANES_ALIGNED_TO(4);
typedef int32_t signed_lanes LANES_ALIGNED_TO(4);
typedef int16_t short_lanes LANES_ALIGNED_TO(2);

/* Picks lanes by their place in `a` and then `b`. `places` is an integer type of the same shape.
 * GCC has Clang's name for this only from version 12. */
#ifdef __clang__
#define SHUFFLE(places, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(places, a, b, ...) __builtin_shuffle(a, b, (places){__VA_ARGS__})
#endif

/* The floats at[0], at[step], and so on, for a step of 1 or 2. It reads nothing past the last.
 * They are in an order of their own, which IN_ORDER undoes. */
#define LOAD_STEPPED(at, step)                                       \
    ((step) == 1 ? *(const float_lanes *)(at)                        \
                 : SHUFFLE(signed_lanes, *(const float_lanes *)(at), \
                           *(const float_lanes *)((at) + LANES - 1), EVEN_PLACES))

#endif
