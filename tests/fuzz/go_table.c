/* A Go program's tables: finding them, and the names, lines, inlining and rules that they give. */
#include "lib/unwind/go_rules.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/rules.h"

#define FUNCTION_LIMIT 8
#define RULE_LIMIT 16

static bool is_in_names(const struct go_table *table, const char *name)
{
    return name && *name && fuzz_lies_within(cursor_over(name, strlen(name) + 1), table->names);
}

/* Returns how many frames there are at the address. */
static size_t check_frames(const struct go_table *table, uint64_t address)
{
    AUTO_VECTOR struct source_frames frames = {0};
    bool is_go = go_table_describe(table, address, &frames);

    REQUIRE(is_go == (frames.count > 0) && frames.count <= SOURCE_FRAME_LIMIT);
    vector_for_each(&frames, frame) {
        REQUIRE(is_in_names(table, frame->name) && frame->line <= INT32_MAX);
        REQUIRE(!frame->file ||
                fuzz_lies_within(cursor_over(frame->file, strlen(frame->file) + 1), table->files));
    }
    return frames.count;
}

/* Returns the most frames that any address of the file has. */
static size_t check_file(struct cursor bytes)
{
    AUTO_CLOSE int file = fuzz_file(bytes);
    struct object *object;
    struct go_table table;
    struct go_function function;
    struct go_rules rules;
    size_t deepest = 0;

    if (object_open(file, &object))
        return 0;

    go_table_init(&table, object);
    for (size_t i = 0; i < FUNCTION_LIMIT && go_table_get(&table, i, &function); i++) {
        REQUIRE(is_in_names(&table, function.name));
        go_rules_init(&rules, &table, &function);

        for (size_t j = 0; j < RULE_LIMIT && go_rules_next(&rules); j++) {
            REQUIRE(rules.end <= function.end);
            fuzz_check_rule(&rules.rule);
            deepest = MAXIMUM(deepest, check_frames(&table, rules.begin));
        }
    }
    object_close(object);
    return deepest;
}

void fuzz_one(struct cursor input)
{
    check_file(input);
}

void fuzz_make_seeds(void)
{
    static const char *const specimens[] = {"go-1.18", "go-1.20"};

    for (size_t i = 0; i < ARRAY_SIZE(specimens); i++) {
        AUTO_BUFFER struct buffer bytes = {0};

        /* No Go compiler made it, so make sure that it leads as far as an inlined call. */
        fuzz_read_specimen(specimens[i], &bytes);
        REQUIRE(check_file(fuzz_bytes_of(&bytes)) == 2);
        fuzz_seed(bytes.items, bytes.count);
    }
}
