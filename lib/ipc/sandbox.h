/* The sandbox that an inspector enters before it reads any input. */
#pragma once

#include <stdint.h>

/*
 * Afterwards the process is nobody, with no capabilities and bounded memory. It can use the
 * descriptors that it is sent, but can open no file, socket or process.
 */
int sandbox_enter(uint64_t memory_limit);
