#include "lib/runtime/python/asyncio/causes.h"

#include "lib/base/macros.h"
#include "lib/base/text.h"

#define STREAMS_FILE "asyncio/streams.py"

/* The first that matches applies. */
static const struct rule {
    /* The end of the path, and the start of the qualified name. */
    const char *file;
    const char *name;
    enum wait_cause cause;
} rules[] = {
    {"asyncio/tasks.py", "sleep", CAUSE_TIMER},
    {"asyncio/locks.py", "", CAUSE_LOCK},
    {"asyncio/queues.py", "", CAUSE_CHANNEL},
    {STREAMS_FILE, "", CAUSE_NETWORK},
    {"asyncio/subprocess.py", "", CAUSE_CHILD},
    {"asyncio/base_subprocess.py", "", CAUSE_CHILD},
    {"asyncio/unix_events.py", "_UnixSelectorEventLoop._make_subprocess", CAUSE_CHILD},
    {"asyncio/unix_events.py", "", CAUSE_NETWORK},
    {"asyncio/selector_events.py", "", CAUSE_NETWORK},
    {"asyncio/base_events.py", "Server.", CAUSE_NETWORK},
    {"asyncio/base_events.py", "BaseEventLoop._create_connection", CAUSE_NETWORK},
    {"asyncio/base_events.py", "BaseEventLoop.create_", CAUSE_NETWORK},
    {"asyncio/base_events.py", "BaseEventLoop.get", CAUSE_NETWORK},
    {"asyncio/base_events.py", "BaseEventLoop.start_tls", CAUSE_NETWORK},
    {"uvloop.loop", "Loop.sock_", CAUSE_NETWORK},
    {"uvloop.loop", "Loop.create_", CAUSE_NETWORK},
    {"uvloop.loop", "Loop.get", CAUSE_NETWORK},
    {"uvloop.loop", "Loop.start_tls", CAUSE_NETWORK},
    {"uvloop.loop", "Server.", CAUSE_NETWORK},
    /* These libraries have streams of their own, which wait for a bare future or an Event. */
    {"aiohttp/streams.py", "", CAUSE_NETWORK},
    {"aiohttp/base_protocol.py", "", CAUSE_NETWORK},
    {"aiohttp/web_protocol.py", "RequestHandler.start", CAUSE_NETWORK},
    {"anyio/_backends/_asyncio.py", "SocketStream.", CAUSE_NETWORK},
    {"anyio/_backends/_asyncio.py", "Event.", CAUSE_LOCK},
    {"anyio/streams/memory.py", "", CAUSE_CHANNEL},
    {"uvicorn/protocols/http/flow_control.py", "", CAUSE_NETWORK},
    {"uvicorn/protocols/http/h11_impl.py", "RequestResponseCycle.receive", CAUSE_NETWORK},
    {"uvicorn/protocols/http/httptools_impl.py", "RequestResponseCycle.receive", CAUSE_NETWORK},
};

static bool is_in_file(const struct task_frame *frame, const char *file)
{
    size_t before = strlen(frame->file) - strlen(file);

    return text_ends_with(frame->file, file) && (before == 0 || frame->file[before - 1] == '/');
}

void cause_search_take(struct cause_search *search, const struct task_frame *frame)
{
    for (size_t i = 0; i < ARRAY_SIZE(rules) && !search->is_over; i++) {
        if (text_starts_with(frame->name, rules[i].name) && is_in_file(frame, rules[i].file)) {
            search->cause = rules[i].cause;
            return;
        }
    }
    search->is_over = true;
}

bool cause_is_stream_method(const struct task_frame *frame)
{
    return is_in_file(frame, STREAMS_FILE) && text_starts_with(frame->name, "Stream");
}
