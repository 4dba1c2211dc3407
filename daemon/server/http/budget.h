/*
 * The memory budget for all answers together. A request gathers and renders its profile in a lane
 * (queue.h). Its reply is then stored until the client has read it (replies.h).
 * docs/daemon/limits.md states these sizes.
 */
#pragma once

#include <stddef.h>

#define MEBIBYTE ((size_t)1 << 20)

/* A large slice or file is added to a lane during a turn (lib/history/turn.h). */
#define BUDGET_LARGE_LANE (128 * MEBIBYTE)
#define BUDGET_SMALL_LANE (16 * MEBIBYTE)
#define BUDGET_SMALL_LANE_COUNT 2

/* What requests for the future have merged so far. */
#define BUDGET_SHARED_WAITING (48 * MEBIBYTE)

/* The rest is room for a newcomer, until the others have shrunk to their new shares. */
#define BUDGET_WAITING (60 * MEBIBYTE)

#define BUDGET_REPLIES (32 * MEBIBYTE)

/* More room for replies, which only routes other than profiles may use. */
#define BUDGET_LIGHT_REPLIES (4 * MEBIBYTE)
