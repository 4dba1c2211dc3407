/* How one request to the server went. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define PUSH_MESSAGE_SIZE 320

enum push_outcome {
    PUSH_ACCEPTED,
    /* The server will never take it as it is. */
    PUSH_REJECTED,
    PUSH_FAILED,
    PUSH_OUTCOME_COUNT,
};

struct push_answer {
    enum push_outcome outcome;
    /* 0 if there was no reply. */
    long status;
    /* Whether there was a connection to send it on, and whether the wait for a reply then ran out.
     */
    bool was_sent;
    bool has_timed_out;
    /* Whether a reply came to its end. */
    bool is_whole;
    /* How long the server asked us to wait, or 0. */
    uint64_t pause;
    /*
     * All that the server said, which is not fit to show, and the reply if it was JSON. Both are
     * valid until the client's next request.
     */
    const char *words;
    const json_t *reply;
    /* The status and the start of those words, with no secret in them. */
    char message[PUSH_MESSAGE_SIZE];
};
