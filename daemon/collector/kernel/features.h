/* Detects the kernel features that BPF's own relocations cannot test for. */
#pragma once

#include "bpf/abi.h"

/* Call once the settings say what is to be taken. Logs any failure. */
int kernel_features_configure(struct sampler_settings *settings);

/* Whether BPF can read for how long a counter has run. Debian's 6.12 does not let it. */
bool kernel_features_has_counter_times(void);
