/* Finds out what the stepper needs to know of a running JVM. */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

/* Fills in the JVM's tables and its stepper. */
enum survey_result hotspot_survey(struct jvm *jvm);
