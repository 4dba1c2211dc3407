/*
 * The interface for exporters. An exporter implements one server's protocol: it builds requests
 * from a window, and classifies the replies. The pusher (pusher.h) handles the queue, the position
 * in it, batching and back-off. One thread at a time may use an exporter.
 */
#pragma once

#include <stdatomic.h>

#include "lib/profile/profile.h"
#include "lib/push/answer.h"
#include "lib/push/parts.h"

/* The first member of each exporter's own structure. */
struct exporter {
    const struct exporter_type *type;
};

/* A function that takes a deadline gives up within a second once the monotonic clock passes it. */
struct exporter_type {
    /* The server refuses a window that began longer ago than this. */
    uint64_t age_limit;
    uint64_t bytes_per_second;
    size_t request_size_limit;
    size_t request_part_limit;
    /* How long a part may have been stored without the server showing it. */
    uint64_t flush_delay;

    /*
     * One line, for the caller to free, with all the settings that `build` depends on. With
     * `is_begun`, it is for a window that was partly sent by a plan which was not noted.
     */
    char *(*write_plan)(const struct exporter *exporter, bool is_begun);

    /*
     * The same plan and window must always give the same parts in the same order, which is what
     * lets a push resume in the middle of a window. Fails with -EBADMSG if it cannot read the plan.
     */
    int (*build)(const char *plan, const struct profile *window, struct push_parts *parts);

    /* Sends the joined bodies of any number of parts. With none, it only tests the server. */
    struct push_answer (*send)(struct exporter *exporter, const struct buffer *body,
                               const atomic_ullong *deadline);

    /* May be NULL. Whether the words of a refusal point to this part. It is taken as a hint. */
    bool (*blames)(const char *words, const struct push_part *part);

    /*
     * May be NULL. Sets `is_shown` for those of the parts in doubt that the server has. The outcome
     * is PUSH_FAILED if it may answer later, and PUSH_REJECTED if it will not.
     */
    struct push_answer (*find_stored)(struct exporter *exporter, const struct push_parts *parts,
                                      const bool *is_in_doubt, bool *is_shown,
                                      const atomic_ullong *deadline);

    void (*destroy)(struct exporter *exporter);
};
