/* Recognises a CPython interpreter by its symbols. It parses ELF, so it is for inspectors alone. */
#pragma once

#include "lib/runtime/python/facts.h"
#include "lib/unwind/source.h"

void python_probe(const struct unwind_source *source, struct python_facts *facts);
