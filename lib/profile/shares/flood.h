/*
 * Distinguishes a tenant that floods a profile from one that is merely large. The test is applied
 * to a program first, and then to its tenant. It floods the profile in either of these cases:
 *
 * - Its runaway stacks make up over half of the profile's weight (costs.h). Those are very deep
 *   stacks that share few frames, and stacks that a budget has already cut.
 * - It has over half of the weight, its share of the weight is over twice its share of the CPU
 *   time, and other programs are busy too.
 */
#pragma once

#include "lib/profile/shares/accounts.h"

/*
 * Sets allowances that only the flooder exceeds. It gets what the others leave of `room`, and at
 * least as much as they hold together. Returns false, and sets none, if there is no flooder.
 */
bool flood_divide(struct accounts *accounts, const struct profile *profile, double room);
