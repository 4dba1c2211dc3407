/* Adds the lines, and any inlined functions, to a job's result. There is a function for each tier.
 */
#pragma once

#include "lib/runtime/v8/job.h"

void v8_add_interpreted_lines(struct v8_job *job);
void v8_add_baseline_lines(struct v8_job *job);

/* Returns false if an inlined function cannot be read. */
bool v8_add_optimized_lines(struct v8_job *job);
