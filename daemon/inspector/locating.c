#include "daemon/inspector/locating.h"

#include "daemon/inspector/call_sites.h"
#include "daemon/inspector/functions.h"
#include "daemon/inspector/usdt_notes.h"

static bool add_function_sites(struct search *search, enum place_kind kind, const char *name)
{
    AUTO_VECTOR struct extents functions = {0};

    if (!functions_find(search, name, &functions))
        return false;

    vector_for_each(&functions, function) {
        if (kind == PLACE_ENTRY ? !call_sites_add_entry(search, *function)
                                : !call_sites_add_returns(search, *function))
            return false;
    }
    return true;
}

int locating_serve(int socket, const struct message *message)
{
    struct cursor body = message_cursor(message);
    enum place_kind kind = cursor_u32(&body);
    const char *provider = cursor_string(&body);
    const char *name = cursor_string(&body);
    int debug = message->descriptors.count > 1 ? message->descriptors.items[1] : -1;
    AUTO_BUFFER struct buffer answer = {0};
    AUTO_SEARCH struct search search;

    if (search_init(&search, message_descriptor(message), debug))
        search_fail(&search, LOCATION_REFUSED,
                    "that is not a program or library for " ARCH_NAME "; for a script, give its "
                    "interpreter");
    else if (kind == PLACE_USDT ? usdt_notes_add_sites(&search, provider, name)
                                : add_function_sites(&search, kind, name))
        search.location.status = LOCATION_FOUND;

    buffer_append_value(&answer, search.location);
    buffer_append_string(&answer, buffer_text(&search.remark));
    if (search.location.status == LOCATION_FOUND)
        buffer_append(&answer, search.sites.items,
                      search.sites.count * sizeof(*search.sites.items));
    return channel_send(socket, INSPECTOR_LOCATED, answer.items, answer.count);
}
