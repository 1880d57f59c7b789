/* How the operators that the user registers reach a model. */
#ifndef API_PLUGINS_H
#define API_PLUGINS_H

#include "api/options.h"

/* Gives the model its own copies of the operators, and its own hold on each library. */
nnprobe_status plugins_attach(model *m, const nnprobe_options *options, nnprobe_error *err);
void plugins_detach(model *m);

#endif
