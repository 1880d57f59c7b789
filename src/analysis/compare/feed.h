/* Gives both models the same samples. Each is read for the reference, then brought into the layout
 * and type of the candidate's inputs. */
#ifndef ANALYSIS_COMPARE_FEED_H
#define ANALYSIS_COMPARE_FEED_H

#include "analysis/compare/tensor_map.h"
#include "inputs/samples.h"

enum { FEED_AHEAD = 4 };

/* One tensor per input of each model. */
typedef struct sample {
    tensor *reference, *candidate;
} sample;

typedef struct input_link {
    size_t reference; /* Which of the reference's inputs this one of the candidate is. */
    permutation map;
    bool is_guessed; /* Only its shape and position speak for it. */
} input_link;

typedef struct feed {
    arena arena;
    const facts *reference, *candidate;
    const tensor_map *map;
    input_link *links; /* By the candidate's input. */
    input_slot *slots; /* The reference's inputs, narrowed to what the candidate accepts. */
    samples *source;
    /* The first samples, which the pairing uses before they are handed out again. */
    sample ahead[FEED_AHEAD];
    size_t ahead_count, handed_out;
} feed;

/* Adds to `notes`, in `a`, how the inputs differ. The caller closes the feed even on failure. */
nnprobe_status feed_open(const facts *reference, const facts *candidate,
                         const sample_options *options, const tensor_map *map, arena *a,
                         string_list *notes, feed *out, nnprobe_error *err);
/* From the first sample again, with the links of `first`, which must outlive it. */
nnprobe_status feed_reopen(const feed *first, const sample_options *options, feed *out,
                           nnprobe_error *err);
void feed_close(feed *f);

/* For when the quantization of the candidate's inputs has changed since the feed was opened. */
nnprobe_status feed_adapt_again(feed *f, nnprobe_error *err);

nnprobe_status feed_new_sample(feed *f, sample *out, nnprobe_error *err);
void feed_release(const feed *f, sample *s);
/* Replaces the contents of `out` by the next of samples_count(f->source) samples. */
nnprobe_status feed_next(feed *f, sample *out, nnprobe_error *err);
bool feed_same_shapes(const feed *f, const sample *a, const sample *b);

#endif
