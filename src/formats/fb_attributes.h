/* Turns the fields of a FlatBuffers table into a node's attributes. */
#ifndef FORMATS_FB_ATTRIBUTES_H
#define FORMATS_FB_ATTRIBUTES_H

#include "graph/model.h"
#include "wire/flatbuffers.h"

/* An absent number gets its default, and an absent string or vector is left out. Enums become
 * their names, and bools 0 or 1. Fields that are tables are left out. */
nnprobe_status fb_add_attributes(model *m, fb_reader *r, fb_table table, const schema_table *schema,
                                 node *n);

#endif
