#include "report/field_values.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "report/number_text.h"

const char *field_enum_name(const field_value *value)
{
    const schema_constant *named =
        schema_constant_of(value->names, schema_integer(value->type, value->bits));
    return named ? named->name : NULL;
}

void field_write_number(FILE *out, const field_value *value)
{
    if (value->type == SCHEMA_TABLE)
        fputs("null", out);
    else if (value->type == SCHEMA_BOOL)
        fputs(value->bits ? "true" : "false", out);
    else if (value->type == SCHEMA_FLOAT32)
        fputs(float_text(schema_real(value->type, value->bits)).text, out);
    else if (value->type == SCHEMA_FLOAT64)
        fputs(exact_text(schema_real(value->type, value->bits)).text, out);
    else if (value->type == SCHEMA_UINT64)
        fprintf(out, "%" PRIu64, value->bits);
    else
        fprintf(out, "%" PRId64, schema_integer(value->type, value->bits));
}

/* 0 for broken UTF-8. */
static size_t character_length(bytes content, size_t at)
{
    char terminated[5] = {0};
    if (content.data[at] < 0x80)
        return 1;
    memcpy(terminated, content.data + at, min_size(4, content.size - at));
    return utf8_character_length(terminated);
}

/* The code of the control character at `s`, or -1. */
static int control_code(const uint8_t *s, size_t length)
{
    if (length == 1 && (s[0] < ' ' || s[0] == 0x7F))
        return s[0];
    return length == 2 && s[0] == 0xC2 && s[1] < 0xA0 ? s[1] : -1;
}

bool field_is_text(const field_value *value)
{
    for (size_t at = 0, length; at < value->content.size; at += length) {
        length = character_length(value->content, at);
        if (length == 0 ||
            (value->type == SCHEMA_BYTES && control_code(value->content.data + at, length) >= 0))
            return false;
    }
    return true;
}

void field_write_quoted(FILE *out, bytes content)
{
    fputc('"', out);
    for (size_t at = 0, length; at < content.size; at += max_size(length, 1)) {
        const uint8_t *s = content.data + at;
        length = character_length(content, at);
        int control = control_code(s, length);
        if (length == 0)
            fputs("\\ufffd", out);
        else if (control == '\n')
            fputs("\\n", out);
        else if (control >= 0)
            fprintf(out, "\\u%04x", (unsigned)control);
        else if (*s == '"' || *s == '\\')
            fprintf(out, "\\%c", *s);
        else
            fwrite_unlocked(s, 1, length, out);
    }
    fputc('"', out);
}

void field_write_hex(FILE *out, bytes content)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < content.size; i++) {
        putc_unlocked(digits[content.data[i] >> 4], out);
        putc_unlocked(digits[content.data[i] & 15], out);
    }
}
