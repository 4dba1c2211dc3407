/* The exporter for Pyroscope's own push API. */
#pragma once

#include "lib/push/client.h"
#include "lib/push/exporter.h"
#include "lib/push/pyroscope/series_plan.h"

extern const struct exporter_type pyroscope_exporter;

/* Takes the plan, even if it fails. Logs any failure. */
int pyroscope_create(const struct push_settings *settings, struct series_plan plan,
                     struct exporter **exporter);
