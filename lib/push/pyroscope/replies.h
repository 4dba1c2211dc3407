/* Classifies the replies of Pyroscope, and of any gateway in front of it. */
#pragma once

#include "lib/push/answer.h"
#include "lib/push/parts.h"

void replies_classify_push(struct push_answer *answer);

/*
 * PUSH_ACCEPTED means that the reply is a JSON object, and PUSH_REJECTED that this URL or these
 * credentials allow no such query.
 */
void replies_classify_query(struct push_answer *answer);

/* Most errors quote the labels of the series. */
bool replies_blame(const char *words, const struct push_part *part);
