/* Finds out how a JVM's collector encodes references, and where it notes what it has moved. */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

struct hotspot_objects hotspot_survey_collector(const struct jvm *jvm);
