/* What the kernel's BTF says of its scheduler, where BPF's own relocations cannot ask. */
#pragma once

#include "bpf/abi.h"

/* For the programs that follow switches. Logs any failure. */
int kernel_types_configure(struct sampler_settings *settings);
