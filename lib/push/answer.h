/* The outcome of one HTTP request to the push server. */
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

/* What the server may have kept of a request that it did not accept. */
enum push_remains {
    PUSH_KEPT_NOTHING,
    /* Any part but the one that it objects to. */
    PUSH_KEPT_OTHERS,
    PUSH_KEPT_ANY,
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
    bool is_web_page;
    /* How long the server asked us to wait, or 0. */
    uint64_t pause;
    /*
     * The reply as it came, its message, which is not fit to show, and the reply if it was JSON.
     * All are valid until the client's next request.
     */
    const char *body;
    const char *words;
    const json_t *reply;
    /* The status and the start of those words, with no secret in them. */
    char message[PUSH_MESSAGE_SIZE];

    /* The exporter sets these, and the outcome. */
    enum push_remains remains;
    /* A failure that a part may have caused, and that would then come again at every try. */
    bool may_be_fault_of_part;
    /* A request with fewer parts may fare better. */
    bool calls_for_halving;
};

/* Makes an answer that did not come from the server. */
struct push_answer push_answer_make(enum push_outcome outcome, const char *message);
