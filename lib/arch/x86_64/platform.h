/* Constants for x86-64: ELF, library paths, glibc's versions and the kernel's layout. */
#pragma once

#define ARCH_NAME "x86-64"

/* These two need <elf.h>. */
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_RELATIVE_RELOCATION R_X86_64_RELATIVE

#define ARCH_SHORTEST_INSTRUCTION 1

/* Where the dynamic loader looks before /lib. */
#define ARCH_LIBRARY_PATH "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64"

/* The first version of glibc's symbols, and that of dlinfo, which came later. */
#define ARCH_FIRST_GLIBC "GLIBC_2.2.5"
#define ARCH_FIRST_GLIBC_OF_DLINFO "GLIBC_2.3.3"

/* From the thread pointer to the address of the thread's vector of thread-local blocks. */
#define ARCH_THREAD_VECTOR 8

/* Where the core kernel's code ends at the latest, and that of modules begins. */
#define ARCH_CORE_KERNEL_END 0xffffffffc0000000

/* How the names begin of the kernel's functions through which an interrupt enters. */
#define ARCH_INTERRUPT_ENTRIES \
    "sysvec_", "asm_sysvec_", "fred_sysvec_", "common_interrupt", "asm_common_interrupt"

/* The names of the functions that only lead into the kernel, as lib/profile/waits/pattern.h has
 * them. */
#define ARCH_KERNEL_ENTRY_PATTERNS "entry_SYSCALL*|x64_sys_call|asm_*|sysvec_*|__sysvec_*"
