/* The colours of the runtimes' frames and of the causes of waits, which the page and SVG share. */
#pragma once

#include "lib/profile/causes.h"
#include "lib/profile/runtimes.h"
#include "lib/profile/waits/idle.h"

/* They lie between the hues of the other kinds of frame. NULL is a runtime that is not known. */
static inline int hue_of_runtime(const struct runtime_terms *runtime)
{
    static const int hues[] = {204, 318, 80, 168, 292, 228};

    return hues[runtime ? (size_t)(runtime - runtime_terms) % ARRAY_SIZE(hues) : 0];
}

struct cause_colour {
    const char *name;
    int hue;
    int saturation;
};

/*
 * Waits for another thread are red to violet, waits for input are blue to green, and waits for a
 * CPU are yellow. The states stand for the causes in an older profile.
 */
static const struct cause_colour cause_colours[] = {
    {"running", 24, 90},   {"lock", 354, 85},     {"gil", 316, 80},     {"channel", 282, 75},
    {"gc", 335, 35},       {"timer", 250, 80},    {"network", 212, 90}, {"poll", 188, 70},
    {"pipe", 205, 35},     {"child", 165, 55},    {"disk", 125, 55},    {"page fault", 120, 22},
    {"throttled", 50, 95}, {"preempted", 76, 65}, {"stolen", 42, 35},   {"other", 262, 22},
    {"sleep", 262, 50},    {"io", 140, 45},       {"runnable", 62, 60}, {WAITING_FOR_WORK, 220, 8},
};
