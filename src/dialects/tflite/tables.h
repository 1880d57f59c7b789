/* Functions of one quantized element, worked out for every stored value while planning. */
#ifndef DIALECTS_TFLITE_TABLES_H
#define DIALECTS_TFLITE_TABLES_H

#include "dialects/tflite/operands.h"

/* Sets the output to the function of the quantized first input. False if LiteRT has no integer
 * kernel for it that is reproduced here. */
bool finish_by_table(planner *p, const unary_params *f);

#endif
