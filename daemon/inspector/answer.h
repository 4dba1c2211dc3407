/* Builds an INSPECTOR_NAMED message, which is the answer to a symbolization job. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/object/source_frame.h"

/* Appends an address and its frames, which come innermost first, demangling their names. */
void answer_append(struct buffer *answer, struct named_address address,
                   const struct source_frame *frames, size_t count);

/* The same for the name that a JIT gives an address for now, or NULL. */
void answer_append_name(struct buffer *answer, const char *name, bool is_unread);
