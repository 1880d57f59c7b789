#define ERROR_LOOPS error_loops_portable
#include "kernels/error_loops_body.h"
