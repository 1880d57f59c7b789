#define ERROR_LOOPS error_loops_avx2
#include "kernels/error_loops_body.h"
