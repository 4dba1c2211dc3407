/* Ruby's walker, for the collector and the shim. */
#include "lib/runtime/chain/walkers.h"
#include "lib/runtime/ruby/describer.h"

DEFINE_HOSTED_WALKER(ruby);
