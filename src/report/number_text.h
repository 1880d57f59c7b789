/* Numbers spelled for people. */
#ifndef REPORT_NUMBER_TEXT_H
#define REPORT_NUMBER_TEXT_H

#include <stdint.h>

typedef struct number_text {
    char text[40];
} number_text;

/* "1,234,567". */
number_text count_text(int64_t count);
/* "1.5 MiB". */
number_text size_text(int64_t size_in_bytes);
/* Four significant digits, or all of a whole number's; "inf", "-inf" or "nan". */
number_text real_text(double number);
/* The fewest digits that read back as the same double, or as the same float. */
number_text exact_text(double number);
number_text float_text(double number);
/* From a share of 0 to 1. Only none reads "0%", and only all "100%". */
number_text percent_text(double share);

#endif
