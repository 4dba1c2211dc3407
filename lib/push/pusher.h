/*
 * Pushes a history's windows through an exporter, oldest first, on its own thread. The history is
 * the only queue, so nothing else ever waits for the server. Any thread may call these functions.
 */
#pragma once

#include "lib/history/history.h"
#include "lib/push/exporter.h"
#include "lib/push/reporter.h"

/* Where to push, and what. */
struct push_target {
    struct exporter *exporter;
    /* A new window waits for up to this long, so that a fleet does not push in step. */
    uint64_t jitter;
};

struct pusher;

/* Takes NULL too. */
void push_target_destroy(struct push_target *target);

/* It does nothing until it has a target. */
struct pusher *pusher_create(struct history *history);

/* Takes the target, or with NULL, stops pushing. */
void pusher_aim(struct pusher *pusher, struct push_target *target);

/* A window has been added to the history. */
void pusher_wake(struct pusher *pusher);

struct push_status pusher_status(struct pusher *pusher);

/* Gives what is waiting a few seconds to go out. */
void pusher_destroy(struct pusher *pusher);
