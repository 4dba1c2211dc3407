/*
 * What profiles call each runtime's frames and losses. A terms.h holds only lists and no code, so
 * the model can include it without depending on any runtime.
 */
#pragma once

#include "lib/runtime/python/terms.h"

/* Every runtime: its ID, and the prefix of its `_runtime` and `_reader` (runtime.h, reader.h). */
#define RUNTIMES(ROW, X) ROW(PYTHON, python, X)

/*
 * X(ID, name, module, marker, files): the runtime's name for --frames, the module of its frames,
 * the marker for a stack that has none, and an extended fnmatch pattern for its program and
 * library.
 */
#define RUNTIME_TERMS(X) RUNTIMES(RUNTIME_OWN_TERMS, X)
#define RUNTIME_OWN_TERMS(ID, prefix, X) ID##_TERMS(X)

/* Rows for lib/profile/loss.h. The first list's reasons leave out some of the runtime's frames. */
#define RUNTIME_CHAIN_LOSSES(X) RUNTIMES(RUNTIME_OWN_CHAIN_LOSSES, X)
#define RUNTIME_OWN_CHAIN_LOSSES(ID, prefix, X) ID##_CHAIN_LOSSES(X)
#define RUNTIME_OTHER_LOSSES(X) RUNTIMES(RUNTIME_OWN_OTHER_LOSSES, X)
#define RUNTIME_OWN_OTHER_LOSSES(ID, prefix, X) ID##_OTHER_LOSSES(X)
