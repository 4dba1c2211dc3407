/*
 * In Node.js 24, Maglev inlines functions but records no source positions. This recovers them from
 * what is kept for the deoptimizer, which describes every call and every check.
 */
#pragma once

#include "lib/runtime/v8/job.h"

/* Returns false if an inlined function cannot be read. */
bool v8_add_maglev_lines(struct v8_job *job);
