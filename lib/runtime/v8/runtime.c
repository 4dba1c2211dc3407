/* V8's entry in the table of runtimes. */
#include "lib/runtime/runtime.h"

const struct runtime v8_runtime = {
    .supported_versions = "Node.js 18 to 26",
    .library_prefix = "libnode.so",
    .program_name = "node",
};
