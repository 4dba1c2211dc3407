#include "shim/gpu/nvtx_calls.h"

#include <string.h>
#include <wchar.h>

#include "lib/base/macros.h"
#include "lib/base/utf8.h"
#include "shim/gpu/nvtx.h"
#include "shim/gpu/thread.h"

/* Of the names of domains and the strings that programs register, which are never freed. */
#define REGISTERED_LIMIT 65536

struct name {
    char text[GPU_RANGE_NAME_SIZE];
};

static struct name narrow(const wchar_t *wide)
{
    struct name name = {0};

    for (size_t length = 0; wide && *wide && length + UTF8_CHARACTER_LIMIT < GPU_RANGE_NAME_SIZE;
         wide++)
        length += utf8_encode((uint32_t)*wide, name.text + length);
    return name;
}

/* A handle is the string itself. */
static const char *register_text(const void *domain, const char *text)
{
    static _Atomic uint64_t count;
    char *copy = text && count++ < REGISTERED_LIMIT ? strndup(text, GPU_RANGE_NAME_SIZE) : NULL;

    (void)domain;
    return copy ? copy : "?";
}

static const char *register_wide(const void *domain, const wchar_t *wide)
{
    return register_text(domain, narrow(wide).text);
}

static const char *create_domain_text(const char *text)
{
    return register_text(NULL, text);
}

static const char *create_domain_wide(const wchar_t *wide)
{
    return register_wide(NULL, wide);
}

/* Each of these returns the range's depth from 0, or -1. */
static int push(const char *domain, const char *text)
{
    struct thread *thread = thread_own();

    return thread ? ranges_push(&thread->ranges, domain, text) : -1;
}

static int pop_in_domain(const char *domain)
{
    struct thread *thread = thread_own();

    return thread ? ranges_pop(&thread->ranges, domain) : -1;
}

static int push_in_domain(const char *domain, const struct nvtx_attributes *attributes)
{
    int type = attributes && attributes->size >= sizeof(*attributes) ? attributes->message_type : 0;

    if (type == NVTX_WIDE)
        return push(domain, narrow(attributes->message).text);
    return push(domain, type == NVTX_TEXT || type == NVTX_REGISTERED ? attributes->message : NULL);
}

static int push_attributes(const struct nvtx_attributes *attributes)
{
    return push_in_domain(NULL, attributes);
}

static int push_text(const char *text)
{
    return push(NULL, text);
}

static int push_wide(const wchar_t *wide)
{
    return push(NULL, narrow(wide).text);
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static const struct {
    int module;
    unsigned index;
    nvtx_function function;
} functions[] = {
    {NVTX_MODULE_CORE, NVTX_PUSH_ATTRIBUTES, (nvtx_function)push_attributes},
    {NVTX_MODULE_CORE, NVTX_PUSH_TEXT, (nvtx_function)push_text},
    {NVTX_MODULE_CORE, NVTX_PUSH_WIDE, (nvtx_function)push_wide},
    {NVTX_MODULE_CORE, NVTX_POP, (nvtx_function)pop},
    {NVTX_MODULE_DOMAINS, NVTX_DOMAIN_PUSH, (nvtx_function)push_in_domain},
    {NVTX_MODULE_DOMAINS, NVTX_DOMAIN_POP, (nvtx_function)pop_in_domain},
    {NVTX_MODULE_DOMAINS, NVTX_REGISTER_TEXT, (nvtx_function)register_text},
    {NVTX_MODULE_DOMAINS, NVTX_REGISTER_WIDE, (nvtx_function)register_wide},
    {NVTX_MODULE_DOMAINS, NVTX_CREATE_DOMAIN_TEXT, (nvtx_function)create_domain_text},
    {NVTX_MODULE_DOMAINS, NVTX_CREATE_DOMAIN_WIDE, (nvtx_function)create_domain_wide},
};

bool nvtx_calls_connect(const void *(*get_table)(uint32_t id))
{
    const struct nvtx_callbacks *callbacks = get_table(NVTX_TABLE_CALLBACKS);

    if (!callbacks || callbacks->size < sizeof(*callbacks) || !threads_init())
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        nvtx_function **places;
        unsigned count;

        if (callbacks->get_functions(functions[i].module, &places, &count) &&
            functions[i].index < count && places[functions[i].index])
            *places[functions[i].index] = functions[i].function;
    }
    return true;
}
