/*
 * Encodes and decodes a chunk's events in a trace file. Each member is stored as a separate column,
 * because similar values compress best side by side. What events have in common is stored once, and
 * is called their shape.
 */
#pragma once

#include "lib/trace/chunk.h"

void trace_events_encode(const struct trace_chunk *chunk, uint64_t begin, struct buffer *output);

/* Adds to an empty chunk. It checks sizes and the order, but not what the events refer to. */
bool trace_events_decode(struct cursor *input, uint64_t begin, struct trace_chunk *chunk);
