/* Finding inputs by name, and fixing their open dimensions. */
#ifndef INPUTS_SLOTS_H
#define INPUTS_SLOTS_H

#include "inputs/samples.h"

typedef struct slot_list {
    const model *model; /* For the names of symbols. */
    input_slot *items;
    size_t count;
} slot_list;

enum { NO_SLOT = -1 };

/* The position of the slot with this name, or NO_SLOT. */
int slots_find(const slot_list *slots, const char *name, size_t length);
/* Applies each NAME=1x3x224x224 or SYMBOL=8. With one slot, a bare shape will do. */
nnprobe_status slots_fix_shapes(slot_list *slots, const string_list *requests, nnprobe_error *err);

typedef struct slots_text {
    char text[600];
} slots_text;

/* `"x" (float32 1x3x8x8), "mask" (bool 1x8)`, for messages. */
slots_text slots_describe(const model *m, const input_slot *slots, size_t count);

#endif
