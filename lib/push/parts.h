/* The parts into which an exporter splits a window. A server stores or refuses each separately. */
#pragma once

#include "lib/base/buffer.h"

struct push_part {
    /* A request with this one part. Such requests, joined, are one request with all their parts. */
    struct buffer body;
    /* As the server's rate limit counts it, which may be before compression. */
    size_t size;
    /* The same for this part of this series in every window. */
    uint64_t identity;

    /* Only the exporter reads these: what it finds the part by, and the sum of its samples. */
    char *type_id;
    char *service;
    uint64_t time;
    uint64_t total;
};

struct push_parts {
    VECTOR_FIELDS(struct push_part);
    /* The labels that they all have, as the exporter's queries spell them, or NULL. */
    char *selector;
};

void push_parts_deinit(struct push_parts *parts);
