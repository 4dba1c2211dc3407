/* PHP's walker, for the collector and the shim. */
#include "lib/runtime/php/walker.h"

#include "lib/runtime/chain/walkers.h"

DEFINE_HOSTED_WALKER(php);
