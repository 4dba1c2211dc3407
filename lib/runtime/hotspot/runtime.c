/* HotSpot's entry in the table of runtimes. */
#include "lib/runtime/runtime.h"

const struct runtime hotspot_runtime = {
    .supported_versions = "Java 8 to 25",
    .library_prefix = "libjvm.so",
    .program_name = "java",
};
