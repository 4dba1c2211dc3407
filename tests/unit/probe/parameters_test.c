#include "lib/probe/parameters.h"

#include <asm/ptrace.h>

#include "lib/probe/operands.h"
#include "lib/probe/syntax.h"
#include "lib/probe/tracepoint_format.h"
#include "tests/unit/support/test.h"

#define REGISTER(name) offsetof(struct pt_regs, name)

static const char format[] = "name: example\n"
                             "ID: 321\n"
                             "format:\n"
                             "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                             "\n"
                             "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
                             "\tfield:__data_loc char[] file;\toffset:24;\tsize:4;\tsigned:0;\n"
                             "\tfield:__rel_loc char[] note;\toffset:28;\tsize:4;\tsigned:0;\n"
                             "\tfield:int dfd;\toffset:32;\tsize:8;\tsigned:0;\n"
                             "\tfield:const char * path;\toffset:40;\tsize:8;\tsigned:0;\n"
                             "\tfield:__u16 ports[2];\toffset:48;\tsize:4;\tsigned:0;\n"
                             "\tfield:__u8 address[28];\toffset:52;\tsize:28;\tsigned:0;\n"
                             "\n"
                             "print fmt: \"field:x y; \"\n";

static bool find_table(void *context, const char *name, uint64_t *address)
{
    (void)context;
    *address = 0x4000;
    return strcmp(name, "table") == 0;
}

static bool bind(const char *text, struct probe_site *site, struct probe_mistake *mistake)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition;
    struct probe_parameters parameters;
    struct probe_names names = {0};

    assert_int_equal(probe_tracepoint_format_parse(format, &parameters), 321);
    assert_true(probe_definition_parse(&definition, text, "test", mistake));
    return probe_parameters_bind(&parameters, &definition.ends[0], site, &names, mistake);
}

TEST(a_tracepoints_fields_have_their_types)
{
    static const enum probe_form forms[] = {
        PROBE_FORM_ARRAY,    PROBE_FORM_LOCATED_STRING, PROBE_FORM_LOCATED_STRING,
        PROBE_FORM_SIGNED,   PROBE_FORM_STRING,         PROBE_FORM_UNSIGNED,
        PROBE_FORM_UNSIGNED, PROBE_FORM_UNREADABLE,
    };
    struct probe_mistake mistake;
    struct probe_site site;

    assert_true(bind("tp:a:example (arg:*)", &site, &mistake));
    assert_int_equal(site.argument_count, ARRAY_SIZE(forms));
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        assert_int_equal(site.arguments[i].form, forms[i]);

    assert_int_equal(site.arguments[2].extent, 32);
    assert_int_equal(site.arguments[3].operand.size, 4);
    assert_int_equal(site.arguments[6].operand.base, 50);
}

TEST(a_wider_type_reads_no_more_than_the_field)
{
    struct probe_mistake mistake;
    struct probe_site site;

    assert_true(bind("tp:a:example (arg:path:u8, arg:ports1:u64/weight)", &site, &mistake));
    assert_int_equal(site.arguments[0].operand.size, 1);
    assert_int_equal(site.arguments[1].operand.size, 2);
    assert_int_equal(site.weight, 1);
}

TEST(what_cannot_be_had_is_a_mistake)
{
    static const char *const cases[][2] = {
        {"tp:a:example (arg:pid)", "it has comm, file, note, dfd, path, ports0, ports1, address"},
        {"tp:a:example (arg:8)", "no argument arg8"},
        {"tp:a:example (arg:address)", "not an integer, pointer or string"},
        {"tp:a:example (arg:comm:u64)", "is a string"},
        {"tp:a:example (arg:path/weight)", "is a string"},
        {"tp:a:example (arg:*, arg:dfd)", "two arguments are called dfd"},
    };
    struct probe_mistake mistake;
    struct probe_site site;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_false(bind(cases[i][0], &site, &mistake));
        assert_non_null(strstr(mistake.message, cases[i][1]));
    }
}

TEST(every_form_of_operand_is_understood)
{
    static const struct {
        const char *text;
        struct probe_operand operand;
    } cases[] = {
        {"-4@%r13d", {0, REGISTER(r13), PROBE_NO_WORD, 0, 4, true}},
        {"1@%ah", {0, REGISTER(rax) + 1, PROBE_NO_WORD, 0, 1}},
        {"%rdi", {0, REGISTER(rdi), PROBE_NO_WORD, 0, 8}},
        {"-8@$-5", {-5, PROBE_NO_WORD, PROBE_NO_WORD, 0, 8, true}},
        {"8@-0x18(%rbp)", {-24, REGISTER(rbp), PROBE_NO_WORD, 0, 8, false, true}},
        {"2@(%rax,%rdi,2)", {0, REGISTER(rax), REGISTER(rdi), 1, 2, false, true}},
        {"8@table(,%rcx,8)", {0x4000, PROBE_NO_WORD, REGISTER(rcx), 3, 8, false, true}},
        {"4@6+table(%rip)", {0x3006, REGISTER(rip), PROBE_NO_WORD, 0, 4, false, true}},
        {"4@table-4(%rip)", {0x2ffc, REGISTER(rip), PROBE_NO_WORD, 0, 4, false, true}},
    };
    struct probe_symbols symbols = {find_table, NULL, 0x1000};
    struct probe_fetch fetches[PROBE_ARGUMENT_LIMIT];

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(probe_operands_parse(cases[i].text, &symbols, fetches), 1);
        assert_memory_equal(&fetches[0].operand, &cases[i].operand, sizeof(cases[i].operand));
    }
}

TEST(an_operand_that_cannot_be_read_keeps_its_place)
{
    const char *text = "8@%xmm0 8f@%rax 4@gone(%rip) 8@%fs:8 3@%rax 8@(%rax 8@ 8@4(%rip) 8@%rbx";
    struct probe_symbols symbols = {find_table};
    struct probe_fetch fetches[PROBE_ARGUMENT_LIMIT];

    assert_int_equal(probe_operands_parse(text, &symbols, fetches), 9);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(fetches[i].form, PROBE_FORM_UNREADABLE);
    assert_int_equal(fetches[8].operand.base, REGISTER(rbx));
}

RUN_TESTS(CASE(a_tracepoints_fields_have_their_types),
          CASE(a_wider_type_reads_no_more_than_the_field), CASE(what_cannot_be_had_is_a_mistake),
          CASE(every_form_of_operand_is_understood),
          CASE(an_operand_that_cannot_be_read_keeps_its_place))
