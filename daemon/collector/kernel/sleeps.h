/* Knows what the kernel's functions wait for. */
#pragma once

#include "lib/profile/causes.h"

/* The cause of a sleep under the function of that name, or CAUSE_OTHER if it does not say. */
enum wait_cause sleeps_cause_of(const char *function);
