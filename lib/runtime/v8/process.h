/* What V8's reader keeps about one process. */
#pragma once

#include "lib/runtime/reader.h"
#include "lib/runtime/v8/layout.h"
#include "lib/runtime/v8/scripts.h"

struct v8_process {
    /* Its addresses are the process's. */
    struct v8_facts facts;
    struct v8_scripts scripts;
};

/* As in struct stepper_reader. */
bool v8_describe(void *notes, struct remote *remote, const struct stepped_frame *frame,
                 struct runtime_function *function);
