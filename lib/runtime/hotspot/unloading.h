/* Tells whether a JVM has unloaded classes, whose memory other classes may then take. */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

/* For the JVM's `unloaded_count`. */
uint64_t hotspot_find_unloaded_count(const struct jvm *jvm);

/* As in struct stepper_reader. */
uint64_t hotspot_read_epoch(const struct jvm *jvm);
