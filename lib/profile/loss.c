#include "lib/profile/loss.h"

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

const char *loss_class_name(enum loss_class class)
{
    static const char *const names[] = {
        [LOSS_CLASS_LOST] = "lost",
        [LOSS_CLASS_TRUNCATED] = "truncated",
        [LOSS_CLASS_INCIDENT] = "incident",
    };

    return names[class];
}
