#include "report/cell.h"

#include <math.h>
#include <stdlib.h>

#include "wire/json.h"

static double number_of(report_item *item)
{
    const char *word = json_text(item, NULL);
    return word ? strtod(word, NULL) : json_object_get_double(item);
}

static void write_plain(report_item *item, text *out)
{
    if (json_object_is_type(item, json_type_array)) {
        for (size_t i = 0; i < json_length(item); i++) {
            text_repeat(out, ", ", i > 0);
            write_plain(json_at(item, i), out);
        }
    } else if (json_object_is_type(item, json_type_double)) {
        text_add(out, "%s", real_text(number_of(item)).text);
    } else if (item) {
        text_add(out, "%s", json_object_get_string(item));
    }
}

static void write_shape(report_item *dims, text *out)
{
    size_t rank = json_length(dims);
    if (rank == 0)
        text_add(out, "%s", dims ? "scalar" : "?");
    bool has_names = false;
    for (size_t i = 0; i < rank; i++)
        has_names |= json_text(json_at(dims, i), NULL) != NULL;
    for (size_t i = 0; i < rank; i++) {
        report_item *size = json_at(dims, i);
        text_repeat(out, has_names ? " x " : "x", i > 0);
        text_add(out, "%s", size ? json_object_get_string(size) : "?");
    }
}

static void write_whole(report_item *item, number_text (*spell)(int64_t), text *out)
{
    if (item && !json_text(item, NULL))
        text_add(out, "%s", spell(json_object_get_int64(item)).text);
    else
        text_add(out, "%s", json_text(item, "?"));
}

static void write_decibels(double decibels, text *out)
{
    if (decibels == INFINITY)
        text_add(out, "exact");
    else if (isnan(decibels))
        text_add(out, "nan");
    else
        text_add(out, "%.1f dB", decibels);
}

static void write_bar(double decibels, text *out)
{
    enum { DECIBELS_PER_BLOCK = 5, LONGEST = 10 };
    if (!isnan(decibels))
        text_repeat(out, "█", (size_t)fmin(fmax(round(decibels / DECIBELS_PER_BLOCK), 1), LONGEST));
}

void cell_write(report_item *item, cell_format format, text *out)
{
    if (format == CELL_SHAPE)
        write_shape(item, out);
    else if (format == CELL_COUNT || format == CELL_BYTES)
        write_whole(item, format == CELL_COUNT ? count_text : size_text, out);
    else if (!item)
        text_repeat(out, "-", cell_is_number(format));
    else if (format == CELL_NUMBER)
        text_add(out, "%s", real_text(number_of(item)).text);
    else if (format == CELL_MILLISECONDS)
        text_add(out, "%.3f", number_of(item));
    else if (format == CELL_PERCENT)
        text_add(out, "%s", percent_text(number_of(item)).text);
    else if (format == CELL_DECIBELS)
        write_decibels(number_of(item), out);
    else if (format == CELL_BAR)
        write_bar(number_of(item), out);
    else {
        text_repeat(out, "<- ", format == CELL_MARK);
        write_plain(item, out);
    }
}

bool cell_is_number(cell_format format)
{
    return format == CELL_COUNT || format == CELL_BYTES || format == CELL_NUMBER ||
           format == CELL_MILLISECONDS || format == CELL_DECIBELS || format == CELL_PERCENT;
}
