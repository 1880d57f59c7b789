/* How much error rounding explains. It is predicted from declared precision and the size of the
 * values, and never from the error seen, which would excuse itself. */
#ifndef ANALYSIS_COMPARE_ROUNDING_H
#define ANALYSIS_COMPARE_ROUNDING_H

#include "analysis/compare/region.h"
#include "kernels/channel_energy.h"

/* The rounding in one node's constant operands. All figures are variances. */
typedef struct constant_rounding {
    /* For a layer: of one weight of each output channel, and how many weights make one output. */
    size_t channels, depth;
    const double *weight_variances;
    const double *channel_energies; /* The sum of its squared weights. */
    double weight_energy;           /* The mean square weight. */
    bool lacks_scale;               /* The weights count in steps. */
    /* Of all other operands: as it is when added, and relative to their size when multiplied. */
    double added, multiplied;
    bool is_reduced; /* Some operand is coarser than float32. */
} constant_rounding;

/* Fills f->constant_rounding. */
nnprobe_status rounding_study_constants(flow *f, nnprobe_error *err);

/* The variance that rounding inside a region adds to each element of its target. */
typedef struct rounding_budget {
    double absolute;
    double relative; /* To the target's mean square. */
    /* From the weights of the region's last layer: per output channel, and at the very most. */
    size_t channels;
    double *channel_variances;
    double peak_variance;
} rounding_budget;

/* `on` must hold the region's leaves and results. */
nnprobe_status rounding_of_region(const flow *f, const region *r, const run *on, arena *a,
                                  rounding_budget *out, nnprobe_error *err);
/* Adds the effect of rounding one of the region's own inputs or intermediates. */
nnprobe_status rounding_add_hidden(const flow *f, const region *r, value_id id, const tensor *t,
                                   rounding_budget *budget, nnprobe_error *err);

/* True if anything in the region is quantized, or coarser than float32. */
bool rounding_is_reduced(const flow *f, const region *r);

/* The relative variance of one rounding to a float type of this precision. For float32 it also
 * covers summing in another order and another library's exp. */
double float_variance(double precision);

/* A constant at or below this is an attention mask: the least float16 is -65504. */
#define HIGHEST_MASK (-6e4F)

static inline double step_variance(double step)
{
    return step * step / 12;
}

channel_split split_at_axis(const shape *s, int axis);

#endif
