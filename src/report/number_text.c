#include "report/number_text.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

static PRINTF_LIKE(1) number_text spell(const char *format, ...)
{
    number_text out;
    va_list args;
    va_start(args, format);
    vsnprintf(out.text, sizeof out.text, format, args);
    va_end(args);
    return out;
}

number_text count_text(int64_t count)
{
    number_text plain = spell("%lld", (long long)count), out = {""};
    size_t length = strlen(plain.text), used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i > (size_t)(count < 0) && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = plain.text[i];
    }
    return out;
}

number_text size_text(int64_t size_in_bytes)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)size_in_bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(UNITS); unit++)
        size /= 1024;
    return spell("%.*f %s", unit > 0, size, UNITS[unit]);
}

number_text real_text(double number)
{
    if (isnan(number))
        return spell("nan");
    bool is_whole = fabs(number) < 1e12 && number == floor(number);
    return is_whole ? spell("%.0f", number) : spell("%.4g", number);
}

/* Without a point or an exponent, readers of JSON would take it for an integer. */
static number_text with_point(number_text number)
{
    return strpbrk(number.text, ".e") ? number : spell("%.30s.0", number.text);
}

number_text exact_text(double number)
{
    if (!isfinite(number))
        return real_text(number);
    for (int digits = DBL_DIG;; digits++) {
        number_text out = spell("%.*g", digits, number);
        if (digits == DBL_DECIMAL_DIG || strtod(out.text, NULL) == number)
            return with_point(out);
    }
}

number_text float_text(double number)
{
    if (!(fabs(number) <= FLT_MAX) || (double)(float)number != number)
        return exact_text(number);
    for (int digits = FLT_DIG;; digits++) {
        number_text out = spell("%.*g", digits, number);
        if (digits == FLT_DECIMAL_DIG || strtof(out.text, NULL) == (float)number)
            return with_point(out);
    }
}

number_text percent_text(double share)
{
    if (share == 0 || share == 1)
        return spell("%.0f%%", share * 100);
    if (share > 0 && share < 0.0005)
        return spell("<0.1%%");
    if (share > 0.9995 && share < 1)
        return spell(">99.9%%");
    return spell("%.1f%%", share * 100);
}
