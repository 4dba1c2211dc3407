#include "lib/runtime/chain/walkers.h"

#include "walkers_checksum.h"

#define WEAK_DECLARATION(X, ID, prefix, ...) \
    extern const struct chain_walker prefix##_walker __attribute__((weak));
#define ENTRY(X, ID, prefix, ...) [RUNTIME_##ID] = &prefix##_walker,

CHAINED_RUNTIMES(WEAK_DECLARATION, )

const uint64_t chain_walkers_checksum = WALKERS_CHECKSUM;

const struct chain_walker *chain_walker_of(uint64_t runtime)
{
    static const struct chain_walker *const walkers[RUNTIME_COUNT] = {CHAINED_RUNTIMES(ENTRY, )};

    return runtime < RUNTIME_COUNT ? walkers[runtime] : NULL;
}
