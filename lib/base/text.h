/* Sanitizes and inspects untrusted strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Replaces each byte that is not part of valid UTF-8 with '?', in place. */
void text_make_utf8(char *text);

/* The same, and also replaces what a terminal would act on: C0 and C1 controls, and DEL. */
void text_make_printable(char *text);

/* Stands for a URL's user and password. */
#define TEXT_HIDDEN_CREDENTIALS "://*@"

/* Replaces them in every URL, in place, and zeroes what that leaves over. */
void text_hide_credentials(char *text);

/* The same for a text that is one URL, whose password may then hold a space. */
void text_hide_credentials_of_url(char *url);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* The part after the last slash. */
const char *text_base_name(const char *path);

/* The text after any UTF-8 byte-order mark. */
const char *text_skip_mark(const char *text);

/* Takes '-' and '_' to be the same. */
bool text_equals_loosely(const char *left, const char *right);
