#include "lib/runtime/hotspot/describe.h"

#include "lib/base/text.h"
#include "lib/runtime/hotspot/scopes.h"
#include "lib/runtime/hotspot/step.h"
#include "lib/runtime/late_step.h"

#define STUB_NAME_SIZE 128

/* A virtual thread has this frame or a barrier in its place, and should look the same with either.
 */
#define CONTINUATION_ENTRY "jdk.internal.vm.Continuation.enterSpecial"

enum unwind_status hotspot_step_late(struct step *step)
{
    return hotspot_step(step);
}

/* Whether the frame's code is what the stepper would find now. */
static bool is_still_there(const struct jvm *jvm, const struct stepped_frame *frame)
{
    struct late_step late = {{jvm->stepper}, .remote = jvm->remote};
    const struct hotspot_room *room = hotspot_room(&late.step);

    if (frame->stamp == HOTSPOT_INTERPRETED)
        return hotspot_identify_method(&late.step, frame->address) &&
               room->method.fingerprint == frame->other;

    uint64_t block = frame->address - jvm->tables.values[JVM_BLOCK_SIZE];
    return jvm_member(jvm, uint8_t, block, JVM_BLOCK_IS_USED) &&
           hotspot_find_blob(&late.step, frame->address) && room->blob.address == frame->address &&
           room->blob.identity == frame->other &&
           room->blob.is_nmethod == (frame->stamp == HOTSPOT_COMPILED);
}

static bool read_stub(const struct jvm *jvm, uint64_t name, struct runtime_function *function)
{
    char text[STUB_NAME_SIZE];

    remote_read_string(jvm->remote, text, sizeof(text), name);
    text_make_utf8(text);
    buffer_append_text(&function->name, text);
    function->is_stub = true;
    return true;
}

static bool read_code(const struct jvm *jvm, const struct stepped_frame *frame,
                      struct runtime_function *function)
{
    if (frame->stamp == HOTSPOT_INTERPRETED)
        return hotspot_read_method(jvm, frame->address, function);
    if (frame->stamp == HOTSPOT_COMPILED)
        return hotspot_read_nmethod(jvm, frame->address, function);
    return read_stub(jvm, frame->other, function);
}

bool hotspot_describe(const struct jvm *jvm, const struct stepped_frame *frame,
                      struct runtime_function *function)
{
    if (!is_still_there(jvm, frame) || !read_code(jvm, frame, function))
        return false;

    function->is_hidden = strcmp(buffer_text(&function->name), CONTINUATION_ENTRY) == 0;

    /* The JVM may have freed some of it meanwhile. */
    remote_forget(jvm->remote);
    return is_still_there(jvm, frame);
}
