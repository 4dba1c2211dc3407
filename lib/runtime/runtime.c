#include "lib/runtime/runtime.h"

#define ENTRY(X, ID, prefix, ...) [RUNTIME_##ID] = &prefix##_runtime,

const struct runtime *const runtimes[RUNTIME_COUNT] = {RUNTIMES(ENTRY, )};

#define WORDS(X, ID, prefix, name, language, files) \
    [RUNTIME_##ID] = {language, \
                      RUNTIME_MODULE(name), \
                      "[unknown " language " function]", \
                      .too_deep = LOSS_##ID##_TOO_DEEP, \
                      .cut_short = LOSS_##ID##_CUT_SHORT, \
                      .ambiguous = LOSS_##ID##_AMBIGUOUS, \
                      .unknown_version = LOSS_##ID##_UNKNOWN, \
                      .unreadable = LOSS_##ID##_UNREADABLE, \
                      .unnamed = LOSS_##ID##_UNNAMED},

const struct runtime_words runtime_words[RUNTIME_COUNT] = {RUNTIMES(WORDS, )};
