/* PHP's walker, for the collector and the shim. */
#include "lib/runtime/chain/walkers.h"
#include "lib/runtime/php/walker.h"

DEFINE_HOSTED_WALKER(php);
