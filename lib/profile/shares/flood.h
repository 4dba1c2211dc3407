/*
 * Tells a tenant that floods a profile from one that is merely large. A program, or else a tenant,
 * floods it if either of these holds:
 *
 * - Over half of the weight is its own runaway stacks: very deep ones that share little, or ones
 *   that a budget has already cut.
 * - It has over half of the weight, that is over twice its part of the CPU time, and others are at
 *   work beside it.
 */
#pragma once

#include "lib/profile/shares/accounts.h"

/*
 * Sets allowances that only the flooder exceeds. It gets what the others leave of `room`, and at
 * least as much as they hold together. Returns false, and sets none, if there is no flooder.
 */
bool flood_divide(struct accounts *accounts, const struct profile *profile, double room);
