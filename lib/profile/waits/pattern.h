/* Matches names against the patterns in this directory's tables, in time linear in their length. */
#pragma once

#include <stdbool.h>

/* A pattern is alternatives with '|' between them. Each may begin or end with '*', for any text. */
bool pattern_matches(const char *pattern, const char *text);

/* The same for a function's name, without the " FILE:LINE" that --lines adds. */
bool pattern_matches_function(const char *pattern, const char *name);
