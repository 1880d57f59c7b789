/* Bytes spelled as a C array, as `xxd -i` writes them for microcontrollers. */
#ifndef WIRE_C_ARRAY_H
#define WIRE_C_ARRAY_H

#include "base/arena.h"
#include "base/bytes.h"

bool c_array_detect(bytes source);
/* Of several arrays, takes the longest. */
nnprobe_status c_array_unpack(bytes source, arena *a, bytes *out, nnprobe_error *err);

#endif
