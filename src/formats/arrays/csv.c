#include "formats/arrays/csv.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/text.h"

static bool is_among(uint8_t character, const char *set)
{
    return character != 0 && strchr(set, character) != NULL;
}

static bytes skip(bytes in, size_t count)
{
    count = min_size(count, in.size);
    return (bytes){in.data + count, in.size - count, in.origin + count};
}

static bytes trim(bytes in, const char *leading, const char *trailing)
{
    while (in.size > 0 && is_among(in.data[0], leading))
        in = skip(in, 1);
    while (in.size > 0 && is_among(in.data[in.size - 1], trailing))
        in.size--;
    return in;
}

/* Passes over comments, and over rows that are empty or hold only separators. */
static bool next_line(csv_table *t)
{
    enum { EVICTION_INTERVAL = 1 << 20 };
    while (t->rest.size > 0) {
        size_t length = 0;
        while (length < t->rest.size && t->rest.data[length] != '\n' &&
               t->rest.data[length] != '\r')
            length++;
        bytes line = {t->rest.data, length, t->rest.origin};
        t->rest = skip(t->rest, length + 1 + bytes_has(t->rest, length, "\r\n"));
        t->line_number++;
        if (t->rest.origin / EVICTION_INTERVAL != line.origin / EVICTION_INTERVAL)
            mapped_file_evict(&t->file, t->file.contents);
        t->line = trim(line, " ", " \t,;\"");
        if (t->line.size > 0 && !bytes_has(t->line, 0, "# "))
            return true;
    }
    return false;
}

static bytes next_field(csv_table *t)
{
    size_t length = 0;
    for (bool is_quoted = false; length < t->line.size; length++) {
        is_quoted ^= t->line.data[length] == '"';
        if (!is_quoted && t->line.data[length] == (uint8_t)t->separator)
            break;
    }
    bytes field = {t->line.data, length, t->line.origin};
    t->line = trim(skip(t->line, length + 1), " ", "");
    return trim(field, " \t\"", " \t\"");
}

static bool parse_number(bytes field, char separator, double *out)
{
    char digits[128], *end;
    if (field.size == 0 || field.size >= sizeof digits)
        return false;
    memcpy(digits, field.data, field.size);
    digits[field.size] = '\0';
    /* Spreadsheets that separate by semicolons write decimal commas. */
    char *comma = separator == ';' || separator == '\t' ? strchr(digits, ',') : NULL;
    if (comma)
        *comma = '.';
    *out = strtod(digits, &end);
    return end == digits + field.size;
}

static char guess_separator(bytes line)
{
    for (const char *candidate = ";\t,"; *candidate; candidate++)
        if (memchr(line.data, *candidate, line.size))
            return *candidate;
    return ' ';
}

/* A row of numbers with a slip in it is not a heading: it must be refused, not skipped. */
static bool is_heading(csv_table t)
{
    size_t numbers = 0, words = 0;
    for (double number; t.line.size > 0;) {
        bytes field = next_field(&t);
        if (parse_number(field, t.separator, &number))
            numbers++;
        else if (field.size > 0 && !is_among(field.data[0], "0123456789+-."))
            words++;
    }
    return words > 0 && (numbers == 0 || (t.separator == ' ' && words >= numbers));
}

/* Where both marks occur, one of them groups thousands, and 3.000 may be three or three thousand.
 */
static nnprobe_status check_decimal_mark(csv_table *t, bytes field, nnprobe_error *err)
{
    t->has_points |= memchr(field.data, '.', field.size) != NULL;
    t->has_commas |= memchr(field.data, ',', field.size) != NULL;
    if (t->has_points && t->has_commas)
        return error_invalid(err,
                             "line %zu: at \"%.*s\", the numbers have both points and commas; save "
                             "them without thousands separators",
                             t->line_number, (int)field.size, (const char *)field.data);
    return NNPROBE_OK;
}

static nnprobe_status take_number(csv_table *t, size_t column, double *out, nnprobe_error *err)
{
    bytes field = next_field(t);
    if (parse_number(field, t->separator, out))
        return check_decimal_mark(t, field, err);
    if (field.size == 0)
        return error_invalid(err, "line %zu, column %zu is empty%s", t->line_number, column + 1,
                             t->rows + column == 0 ? "; from pandas, save with index=False" : "");
    return error_invalid(err, "line %zu, column %zu: \"%.*s\" is not a number", t->line_number,
                         column + 1, (int)min_size(field.size, 40), (const char *)field.data);
}

static nnprobe_status scan_row(csv_table *t, nnprobe_error *err)
{
    size_t count = 0;
    bool is_counting = true;
    for (double number; t->line.size > 0; count++) {
        TRY(take_number(t, count, &number, err));
        is_counting &= number == (double)count;
    }
    if (t->rows++ == 0) {
        t->columns = count;
        t->starts_by_counting = is_counting && count > 1;
    }
    if (count != t->columns)
        return error_invalid(err, "line %zu has %zu number%s, but the rows before it have %zu",
                             t->line_number, count, plural(count), t->columns);
    return NNPROBE_OK;
}

nnprobe_status csv_scan(const mapped_file *file, csv_table *out, nnprobe_error *err)
{
    bytes contents = file->contents;
    if (bytes_has(contents, 0, "\xFF\xFE") || bytes_has(contents, 0, "\xFE\xFF"))
        return error_unsupported(err, "the text is UTF-16; save it as UTF-8");
    *out = (csv_table){.file = *file,
                       .rest = skip(contents, bytes_has(contents, 0, "\xEF\xBB\xBF") ? 3 : 0)};
    for (;; out->heading_lines++) {
        if (!next_line(out))
            return error_invalid(err, "there is no row of numbers");
        out->separator = guess_separator(out->line);
        if (!is_heading(*out))
            break;
    }
    csv_table scan = *out;
    do {
        TRY(scan_row(&scan, err));
    } while (next_line(&scan));
    out->rows = scan.rows;
    out->columns = scan.columns;
    out->starts_by_counting = scan.starts_by_counting && scan.rows > 1;
    return NNPROBE_OK;
}

nnprobe_status csv_read(csv_table *table, double *numbers, size_t count, nnprobe_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (table->line.size == 0 && !next_line(table))
            return error_invalid(err, "the file changed while it was read");
        TRY(take_number(table, i % table->columns, &numbers[i], err));
    }
    return NNPROBE_OK;
}
