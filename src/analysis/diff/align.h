/* Pairs the steps of two outlines: first those that are sure, then their neighbours, by ever
 * looser likenesses. It takes a fixed number of passes, each of which sorts at most the edges. */
#ifndef ANALYSIS_DIFF_ALIGN_H
#define ANALYSIS_DIFF_ALIGN_H

#include "analysis/diff/outline.h"

nnprobe_status align(outline *a, outline *b, nnprobe_error *err);

#endif
