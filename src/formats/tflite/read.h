/* TFLite, and Circle, which extends its schema. */
#ifndef FORMATS_TFLITE_READ_H
#define FORMATS_TFLITE_READ_H

#include "graph/model.h"

bool tflite_detect(bytes file);
bool circle_detect(bytes file);
nnprobe_status tflite_read(model *m, nnprobe_error *err);

#endif
