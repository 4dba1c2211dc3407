/* Walks the current thread's PHP frames in BPF. */
#pragma once

#include "bpf/runtime/chain.h"
#include "lib/runtime/php/walker.h"

DEFINE_CHAIN_WALKER(PHP, php);
