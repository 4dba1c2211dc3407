#include "lib/push/pause.h"

#include <stdlib.h>

#include "lib/base/macros.h"

uint64_t pause_below(uint64_t limit)
{
    return limit / 1024 * arc4random_uniform(1024);
}

uint64_t pause_after_failures(unsigned failures, uint64_t asked)
{
    unsigned doublings = MINIMUM(failures - 1, 16U);
    uint64_t longest = MINIMUM(PAUSE_AFTER_FAILURE << doublings, PAUSE_AFTER_FAILURES);

    return MAXIMUM(longest / 2 + pause_below(longest / 2), MINIMUM(asked, PAUSE_LIMIT));
}
