/*
 * Lets the shim load in images that have an older glibc. glibc 2.34 gave these functions new symbol
 * versions when it moved them into libc itself, so this asks for the original versions. The build
 * includes this header ahead of every source file of the shim.
 */
#pragma once

#include "lib/arch/arch.h"

#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@" ARCH_FIRST_GLIBC)

FIRST_VERSION(dladdr);
FIRST_VERSION(dlclose);
FIRST_VERSION(dlerror);
FIRST_VERSION(dlopen);
FIRST_VERSION(dlsym);
FIRST_VERSION(pthread_attr_getstack);
FIRST_VERSION(pthread_create);
FIRST_VERSION(pthread_detach);
FIRST_VERSION(pthread_getattr_np);
FIRST_VERSION(pthread_getspecific);
FIRST_VERSION(pthread_key_create);
FIRST_VERSION(pthread_mutex_timedlock);
FIRST_VERSION(pthread_once);
FIRST_VERSION(pthread_setspecific);
FIRST_VERSION(pthread_sigmask);
__asm__(".symver dlinfo,dlinfo@" ARCH_FIRST_GLIBC_OF_DLINFO);
