#ifndef KERNELS_CPU_H
#define KERNELS_CPU_H

#include <stdbool.h>

/* True if the *_avx2.c kernels are built, the processor has AVX2, FMA and F16C, and the environment
 * does not say NNPROBE_SIMD=off when first asked. */
bool cpu_has_avx2(void);
/* For tests: overrides the environment. */
void cpu_allow_simd(bool allowed);

/* The name with _avx2 or _portable appended, whichever may run. */
#ifdef NNPROBE_HAS_AVX2
#define CPU_CHOOSE(name) (cpu_has_avx2() ? name##_avx2 : name##_portable)
#else
#define CPU_CHOOSE(name) (name##_portable)
#endif

#endif
