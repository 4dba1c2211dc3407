#include "lib/runtime/runtime.h"

#define ENTRY(ID, prefix, X) [RUNTIME_##ID] = &prefix##_runtime,

const struct runtime *const runtimes[RUNTIME_COUNT] = {RUNTIMES(ENTRY, )};
