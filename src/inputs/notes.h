/* What was done to make the user's files fit. Nothing is converted silently. */
#ifndef INPUTS_NOTES_H
#define INPUTS_NOTES_H

#include "inputs/samples.h"

typedef struct notebook {
    arena *arena;
    string_list sentences;
    bool failed; /* Out of memory. */
} notebook;

/* A sentence that is already there is not added again. */
void note(notebook *notes, const char *format, ...) PRINTF_LIKE(2);

#endif
