#include "lib/runtime/runtime.h"

#include "lib/base/text.h"

#define ENTRY(X, ID, prefix, ...) [RUNTIME_##ID] = &prefix##_runtime,

const struct runtime *const runtimes[RUNTIME_COUNT] = {RUNTIMES(ENTRY, )};

#define WORDS(ID, name, language, ...) \
    [RUNTIME_##ID] = {language, \
                      RUNTIME_MODULE(name), \
                      "[unknown " language " function]", \
                      .cut_short = LOSS_##ID##_CUT_SHORT, \
                      .unknown_version = LOSS_##ID##_UNKNOWN, \
                      .unreadable = LOSS_##ID##_UNREADABLE, \
                      .unnamed = LOSS_##ID##_UNNAMED, \
                      __VA_ARGS__},
#define CHAINED_WORDS(X, ID, prefix, name, language, files) \
    WORDS(ID, name, language, .too_deep = LOSS_##ID##_TOO_DEEP, .ambiguous = LOSS_##ID##_AMBIGUOUS)
#define STEPPED_WORDS(X, ID, prefix, name, language, files) \
    WORDS(ID, name, language, .is_stepped = true)

const struct runtime_words runtime_words[RUNTIME_COUNT] = {CHAINED_RUNTIMES(CHAINED_WORDS, )
                                                               STEPPED_RUNTIMES(STEPPED_WORDS, )};

enum runtime_id runtime_of_program(const char *path)
{
    for (enum runtime_id id = RUNTIME_NONE + 1; path && id < RUNTIME_COUNT; id++) {
        const char *name = runtimes[id]->program_name;

        if (name && strcmp(text_base_name(path), name) == 0)
            return id;
    }
    return RUNTIME_NONE;
}
