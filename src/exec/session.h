/* What all runs of one model share: the order of its nodes, their plans and folded constants.
 * Threads may share a session. Messages name the node; the caller adds the model's path. */
#ifndef EXEC_SESSION_H
#define EXEC_SESSION_H

#include "graph/order.h"

typedef struct session session;

/* Fails on a cycle. It reads no weights. The model must outlive the session. */
nnprobe_status session_create(const model *m, session **out, nnprobe_error *err);
void session_destroy(session *s);
const model *session_model(const session *s);
const node_list *session_order(const session *s, const graph *g);

/* True for stored data, and for whatever is computed from stored data alone. */
bool session_is_constant(const session *s, value_id id);
/* Loads or folds a constant. The caller releases it. */
nnprobe_status session_constant(session *s, value_id id, tensor *out, nnprobe_error *err);

#endif
