/*
 * Builds the memory of a small JVM, with the tables that describe it. One thread runs the compiled
 * method shop.Cart.total, into which price is inlined, under the interpreted shop.Cart.main.
 */
#pragma once

#include "lib/base/buffer.h"

/* Its registers are offsets in the memory. */
struct jvm_thread {
    uint8_t version;
    uint8_t flags;
    uint16_t pc;
    uint16_t sp;
    uint16_t fp;
    uint16_t others;
};

/* Appends the thread, and then the memory, which begins with the words that libjvm exports. */
void jvm_build(struct buffer *bytes);
