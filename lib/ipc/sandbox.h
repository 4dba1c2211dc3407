/* The confinement that an inspector puts itself in before it reads anything. */
#pragma once

#define SANDBOX_MEMORY_LIMIT (1ULL << 30)

/*
 * Afterwards the process is nobody, with no capabilities and bounded memory. It can use the
 * descriptors that it is sent, but can open no file, socket or process.
 */
int sandbox_enter(void);
