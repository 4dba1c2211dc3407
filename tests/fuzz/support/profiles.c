#include "tests/fuzz/support/profiles.h"

#include <jansson.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/format/format.h"
#include "lib/format/input.h"
#include "lib/profile/builder.h"
#include "tests/fuzz/support/harness.h"

static uint32_t add_inlined_frame(struct profile *profile)
{
    struct profile_module module = {profile_add_string(profile, "/bin/work"),
                                    profile_add_string(profile, "0123abcd")};
    struct profile_symbol symbol = {
        .name = profile_add_string(profile, "outer()"),
        .system_name = profile_add_string(profile, "_Z5outerv"),
        .file = profile_add_string(profile, "work.cc"),
        .line = 12,
        .start_line = 10,
    };

    symbol.caller = profile_add_symbol(profile, symbol);
    symbol.name = profile_add_string(profile, "inner");
    symbol.system_name = 0;

    struct profile_frame frame = {0x1234, profile_add_module(profile, module)};
    frame.symbol = profile_add_symbol(profile, symbol);
    return profile_add_frame(profile, frame);
}

struct profile *fuzz_example_profile(void)
{
    struct profile *profile = profile_create();
    uint32_t cpu = profile_add_stream(profile, PROFILE_TYPE_CPU, PROFILE_UNIT_TIME, MILLISECOND);
    uint32_t waits = profile_add_stream(profile, PROFILE_TYPE_OFFCPU, PROFILE_UNIT_TIME, 0);
    uint32_t labels = profile_add_number_label(profile, 0, "pid", 7);
    uint32_t stack = profile_add_stack(profile, 0, add_inlined_frame(profile));

    labels = profile_add_label(profile, labels, "comm", "work");
    profile_add_total(profile, (struct profile_total){cpu, stack, labels, .count = 2, 2000});

    stack = profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_MANAGED, "f"));
    stack = profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_KERNEL, "k"));
    labels = profile_add_label(profile, labels, "state", "sleep");
    profile_add_total(profile, (struct profile_total){waits, stack, labels, .count = 1, 300});

    profile_add_lost(profile, (struct profile_total){cpu, .count = 1, 1000}, LOSS_UNWINDER_BUSY);
    profile->incidents[LOSS_COUNT - 1] = 1;
    profile_cover(profile, 1000 * SECOND, 1001 * SECOND);
    return profile_seal(profile);
}

static void check_strings(const struct profile *profile)
{
    size_t count = profile->strings.offsets.count;

    profile_for_each(&profile->modules, module)
        REQUIRE(module->path < count && module->build_id < count);
    profile_for_each(&profile->symbols, symbol)
        REQUIRE(symbol->name < count && symbol->system_name < count && symbol->file < count);
    profile_for_each(&profile->labels, label)
        REQUIRE(label->key < count && label->text < count);
    profile_for_each(&profile->streams, stream)
        REQUIRE(stream->type < count && stream->unit < count);
}

void fuzz_check_profile(const struct profile *profile)
{
    check_strings(profile);
    profile_for_each(&profile->symbols, symbol)
        REQUIRE(symbol->caller < symbol - profile->symbols.items);
    profile_for_each(&profile->labels, label)
        REQUIRE(label->parent < label - profile->labels.items);

    profile_for_each(&profile->frames, frame) {
        REQUIRE(frame->module < profile->modules.count && frame->symbol < profile->symbols.count);
        REQUIRE(frame->kind < FRAME_KIND_COUNT);
    }
    profile_for_each(&profile->stacks, stack) {
        REQUIRE(stack->parent < stack - profile->stacks.items);
        REQUIRE(stack->frame > 0 && stack->frame < profile->frames.count);
    }
    profile_for_each(&profile->totals, total) {
        REQUIRE(total->stream > 0 && total->stream < profile->streams.count);
        REQUIRE(total->stack < profile->stacks.count && total->labels < profile->labels.count);
        REQUIRE(total->loss < LOSS_COUNT);
    }
}

uint64_t fuzz_profile_total(const struct profile *profile, uint32_t stream)
{
    uint64_t sum = 0;

    profile_for_each(&profile->totals, total)
        sum += stream == 0 || total->stream == stream ? total->value : 0;
    return sum;
}

static void check_pprof(const struct profile *profile, const struct buffer *output)
{
    struct input input = {0};
    AUTO_PROFILE struct profile *again = input_read(&input, fuzz_bytes_of(output));

    REQUIRE(again && fuzz_profile_total(again, 0) == fuzz_profile_total(profile, 1));
    input_deinit(&input);
}

static void check_text(struct buffer *output)
{
    AUTO_FREE char *mended = memory_copy_string(buffer_text(output));

    text_make_utf8(mended);
    REQUIRE(strlen(mended) == output->count && strcmp(mended, output->items) == 0);
}

void fuzz_check_output(const struct profile *profile, size_t choice)
{
    static const char *const names[] = {"pprof", "html", "svg", "folded", "json", "text"};
    const struct format *format = format_by_name(names[choice % ARRAY_SIZE(names)]);
    AUTO_BUFFER struct buffer output = {0};

    format->write(&(struct report){profile, 1, .title = "title"}, &output);

    /* A page is mostly its script, which is slow to check and always the same. */
    if (format->write == format_write_pprof)
        check_pprof(profile, &output);
    else if (format->write != format_write_html)
        check_text(&output);

    if (format->write == format_write_speedscope) {
        json_auto_t *top = json_loadb(output.items, output.count, JSON_DECODE_INT_AS_REAL, NULL);

        REQUIRE(json_is_object(top));
    }
}
