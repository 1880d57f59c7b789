/* ExecuTorch's portable kernels are ATen's operators with their outputs as further arguments. A
 * .pte file names no argument, so each is known by its position, as in "arg2". */
#ifndef DIALECTS_ATEN_KERNELS_H
#define DIALECTS_ATEN_KERNELS_H

typedef struct portable_kernel {
    const char *name;
    const char *op;        /* That of the rule. */
    const char *arguments; /* In order, up to the last that a rule reads. */
} portable_kernel;

/* NULL for any other operator. */
const portable_kernel *portable_kernel_named(const char *name);
/* What a node of the operator `op` calls this argument. */
const char *aten_stored_name(const char *op, const char *argument);

#endif
