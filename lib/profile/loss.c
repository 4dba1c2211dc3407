#include "lib/profile/loss.h"

#include <stdio.h>
#include <string.h>

#define LOSS_ENTRY(name, class, text) [LOSS_##name] = {LOSS_CLASS_##class, text},

static const struct {
    enum loss_class class;
    const char *text;
} reasons[LOSS_COUNT] = {LOSS_REASONS(LOSS_ENTRY)};

enum loss_class loss_class(enum loss_reason reason)
{
    return reasons[reason].class;
}

const char *loss_text(enum loss_reason reason)
{
    return reasons[reason].text;
}

bool loss_drops_stack(enum loss_reason reason)
{
    return reason && loss_class(reason) == LOSS_CLASS_LOST;
}

static const char *loss_class_name(enum loss_class class)
{
    static const char *const names[] = {
        [LOSS_CLASS_LOST] = "lost",
        [LOSS_CLASS_TRUNCATED] = "truncated",
        [LOSS_CLASS_INCIDENT] = "incident",
    };

    return names[class];
}

struct loss_marker loss_marker(enum loss_reason reason)
{
    struct loss_marker marker;

    snprintf(marker.text, sizeof(marker.text), "[%s: %s]", loss_class_name(loss_class(reason)),
             loss_text(reason));
    return marker;
}

enum loss_reason loss_from_marker(const char *name)
{
    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (strcmp(loss_marker(reason).text, name) == 0)
            return reason;
    }
    return LOSS_NONE;
}
