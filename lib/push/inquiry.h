/*
 * Asks the server, through the exporter, which of a window's parts it already has, before any part
 * is sent again. A server may deduplicate two copies only if they arrive close together, so a late
 * copy would count twice.
 *
 * Losing a part is worse than counting it twice. So the wait for an answer is bounded, and a part
 * is sent unless the server clearly has it. The pusher's thread calls these functions.
 */
#pragma once

#include "lib/push/delivery.h"

/* It lasts from one window to the next. A zeroed one is ready. */
struct inquiry {
    /* How long this window has waited for a server that took pushes but answered no query. */
    uint64_t waited;
    /* Once such a wait was in vain, no window waits again until this time. */
    uint64_t rests_until;
    bool has_timed_out;
};

struct inquiry_limits {
    /* Since the window ended, or 0 if it cannot wait at all. */
    uint64_t age;
    /* As the exporter takes it. */
    const atomic_ullong *deadline;
};

enum inquiry_outcome {
    /* After these three, the parts that remain may be sent. */
    INQUIRY_ANSWERED,
    INQUIRY_REFUSED,
    INQUIRY_GIVEN_UP,
    /* These two leave the doubt as it was. The first means that the server takes no push either. */
    INQUIRY_SERVER_DOWN,
    INQUIRY_POSTPONED,
};

struct inquiry_result {
    enum inquiry_outcome outcome;
    /* How many parts the server has. They are now settled. */
    size_t found;
    /* Unless it was answered, what stood in the way. With INQUIRY_POSTPONED, `pause` is set. */
    struct push_answer obstacle;
};

struct inquiry_result inquiry_make(struct inquiry *inquiry, struct exporter *exporter,
                                   struct delivery *delivery, struct inquiry_limits limits);

void inquiry_begin_window(struct inquiry *inquiry);

/* The server has accepted parts that it could not be asked about. */
void inquiry_note_unchecked(struct inquiry *inquiry);
