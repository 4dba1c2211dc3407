/* Tells when a JVM may have freed a class or compiled code, and given its memory to another. */
#pragma once

#include "lib/runtime/hotspot/jvm.h"
#include "lib/runtime/reader.h"

/* As in struct stepper_reader. */
uint64_t hotspot_find_replacement(struct jvm *jvm, struct thread_frames found);
