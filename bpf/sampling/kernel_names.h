/*
 * Asks the kernel for the symbol at one address, so that the collector need not read all of
 * /proc/kallsyms.
 */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

char kernel_name[KERNEL_NAME_SIZE];

/* The collector runs this, with the address as its argument. */
SEC("raw_tp")
int name_kernel_address(uint64_t *arguments)
{
    static const char format[] = "%ps";
    __u64 address = arguments[0];

    return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address)) > 0;
}
