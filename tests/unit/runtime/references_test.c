/* The ways in which compilers and linkers reach a thread-local variable. */
#include "lib/runtime/references.h"

#include <fcntl.h>

#include "lib/object/symbols.h"
#include "tests/unit/support/test.h"

#define SPECIMEN_SIZE 32
#define SPECIMEN(name, code) \
    __asm__(".pushsection .text\n.balign 32\nspecimen_" #name ": " code "\n.balign " \
            "32\n.popsection")

__asm__(".pushsection .data\nspecimen_table: .quad 0, 0\n.popsection");

SPECIMEN(fixed, "mov %fs:0x28, %rdx; mov %fs:-16, %rax");
SPECIMEN(relaxed_call, "mov %fs:0, %rax; lea -16(%rax), %rax; mov (%rax), %rax");
SPECIMEN(relaxed_load, "mov $-16, %rax; mov %fs:(%rax), %rax");
SPECIMEN(indirect, "mov specimen_table(%rip), %rcx; mov %fs:(%rcx), %rax");
SPECIMEN(descriptor, "lea specimen_table(%rip), %rax; call *(%rax); mov %fs:(%rax), %rax");
SPECIMEN(general, "lea specimen_table(%rip), %rdi; call specimen_fixed; mov (%rax), %rax");
SPECIMEN(local, "lea specimen_table(%rip), %rdi; call *specimen_table(%rip); mov 24(%rax), %rax");
SPECIMEN(plain, "mov %fs:0x28, %rdx; mov specimen_table(%rip), %rax; mov 8(%rax), %rax");

/* Its entry is made relative to the table. */
static bool find(const char *name, struct thread_local_place *place)
{
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY);
    uint64_t begin = 0;
    uint64_t table = 0;
    struct object *object;

    assert_int_equal(object_open(file, &object), 0);
    assert_true(symbols_find_only(object, name, &begin) &&
                symbols_find_only(object, "specimen_table", &table));

    bool is_found = references_find_thread_local(
        object, (struct code_range){begin, begin + SPECIMEN_SIZE}, place);
    place->entry -= place->model == THREAD_LOCAL_FIXED ? 0 : table;
    object_close(object);
    return is_found;
}

static void expect(const char *name, enum thread_local_model model, uint64_t entry, int64_t offset)
{
    struct thread_local_place place = {0};

    assert_true(find(name, &place));
    assert_int_equal(place.model, model);
    assert_int_equal(place.entry, entry);
    assert_int_equal(place.offset, offset);
}

TEST(a_programs_variable_is_at_a_fixed_offset)
{
    expect("specimen_fixed", THREAD_LOCAL_FIXED, 0, -16);
    expect("specimen_relaxed_call", THREAD_LOCAL_FIXED, 0, -16);
    expect("specimen_relaxed_load", THREAD_LOCAL_FIXED, 0, -16);
}

TEST(a_librarys_variable_is_found_through_what_the_loader_sets)
{
    expect("specimen_indirect", THREAD_LOCAL_INDIRECT, 0, 0);
    expect("specimen_descriptor", THREAD_LOCAL_INDIRECT, 8, 0);
    expect("specimen_general", THREAD_LOCAL_MODULE, 0, 0);
    expect("specimen_local", THREAD_LOCAL_MODULE, 0, 24);
}

TEST(neither_the_stacks_guard_nor_a_global_is_taken_for_one)
{
    assert_false(find("specimen_plain", &(struct thread_local_place){0}));
}

RUN_TESTS(CASE(a_programs_variable_is_at_a_fixed_offset),
          CASE(a_librarys_variable_is_found_through_what_the_loader_sets),
          CASE(neither_the_stacks_guard_nor_a_global_is_taken_for_one))
