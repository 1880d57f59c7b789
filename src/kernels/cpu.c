#include "kernels/cpu.h"

#include <stdlib.h>
#include <string.h>

bool cpu_has_avx2(void)
{
#ifdef NNPROBE_HAS_AVX2
    const char *setting = getenv("NNPROBE_SIMD");
    if (setting && strcmp(setting, "off") == 0)
        return false;
    /* Every processor with both of these has F16C, which not all compilers can ask about. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return false;
#endif
}
