/* Finds out how a JVM's collector encodes references, and where it notes what it has moved. */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

struct hotspot_objects hotspot_survey_collector(const struct jvm *jvm);

/* Finds what tells that a collection is under way. Call it after `objects` has been set. */
void hotspot_survey_pauses(const struct jvm *jvm, struct hotspot_process *process);
