/*
 * Asks the server which of a window's parts it already has, before any is sent again. The v2
 * storage merges two copies only if they arrive close together, so a late one would count twice.
 *
 * Every mistake leans toward sending: a part is left out only when the server shows that service's
 * exact total at that part's own millisecond. The pusher's thread calls these.
 */
#pragma once

#include "lib/push/client.h"
#include "lib/push/delivery.h"

/* It lasts from one window to the next. A zeroed one is ready. */
struct inquiry {
    /* While the server takes pushes but answers no query, when to stop waiting for it. Else 0. */
    uint64_t gives_up_at;
};

enum inquiry_outcome {
    /* The parts that remain may be sent. */
    INQUIRY_ANSWERED,
    INQUIRY_GIVEN_UP,
    /* These two leave the doubt as it was. The first means that the server takes no push either. */
    INQUIRY_SERVER_DOWN,
    INQUIRY_POSTPONED,
};

struct inquiry_result {
    enum inquiry_outcome outcome;
    /* How many parts the server has. They are settled, whatever the outcome. */
    size_t found;
    /* Unless it was answered, what stood in the way. With INQUIRY_POSTPONED, `pause` is set. */
    struct push_answer obstacle;
};

/* `patience` is how long the parts may wait for a server that takes pushes but fails queries. */
struct inquiry_result inquiry_make(struct inquiry *inquiry, struct push_client *client,
                                   struct delivery *delivery, uint64_t patience,
                                   const atomic_ullong *deadline);

/* Whether a reply to SelectSeries, for the part's type, shows that the part is stored. */
bool inquiry_shows_part(const json_t *reply, const struct series_part *part);
