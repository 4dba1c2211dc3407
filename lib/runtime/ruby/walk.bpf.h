/* Walks the current thread's Ruby frames in BPF. */
#pragma once

#include "bpf/runtime/chain.h"
#include "lib/runtime/ruby/describer.h"

DEFINE_CHAIN_WALKER(RUBY, ruby);
