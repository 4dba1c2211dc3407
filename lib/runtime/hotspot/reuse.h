/* Tells whether a JVM may have freed a class or compiled code, whose memory others can then take.
 */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

/* As in struct stepper_reader. */
uint64_t hotspot_read_epoch(struct jvm *jvm);
