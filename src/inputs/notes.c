#include "inputs/notes.h"

#include <stdio.h>

void note(notebook *notes, const char *format, ...)
{
    char sentence[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    for (size_t i = 0; i < notes->sentences.count; i++)
        if (strcmp(notes->sentences.items[i], sentence) == 0)
            return;
    const char *copy = arena_string(notes->arena, sentence, strlen(sentence));
    notes->failed |= !copy || !LIST_PUSH(notes->arena, &notes->sentences, copy);
}
