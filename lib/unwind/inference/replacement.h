/*
 * .NET can replace a method while it runs a loop. The new version's frame goes on top of the old
 * one's, as if the old version had called it from a replacement point. But it saves the frame
 * pointer of the old version's caller, so a step by frame pointer from that point would skip the
 * caller.
 */
#pragma once

#include "lib/unwind/inference/attempt.h"

/* For a frame that stands at a replacement point. The rule counts from the stack pointer. */
bool replacement_find_rule(struct attempt *attempt, struct unwind_rule *rule);
