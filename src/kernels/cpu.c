#include "kernels/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_ASKED, PORTABLE, AVX2 };

static atomic_int choice;

void cpu_allow_simd(bool allowed)
{
#ifdef NNPROBE_HAS_AVX2
    /* Every processor with both of these has F16C, which not all compilers can ask about. */
    allowed = allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    allowed = false;
#endif
    choice = allowed ? AVX2 : PORTABLE;
}

bool cpu_has_avx2(void)
{
    if (choice == NOT_ASKED) {
        const char *setting = getenv("NNPROBE_SIMD");
        cpu_allow_simd(!setting || strcmp(setting, "off") != 0);
    }
    return choice == AVX2;
}
