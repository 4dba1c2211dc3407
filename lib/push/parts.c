#include "lib/push/parts.h"

void push_parts_deinit(struct push_parts *parts)
{
    vector_for_each(parts, part) {
        vector_deinit(&part->body);
        free(part->type_id);
        free(part->service);
    }
    free(TAKE(parts->selector));
    vector_deinit(parts);
}
