/* Turns the calling thread's stack into a site. The thread must be at work (gate.h). */
#pragma once

#include "lib/heap/layout.h"

/* Unless it returns NULL, the thread is then inside the gate. */
struct heap_site *capture_site(void);
