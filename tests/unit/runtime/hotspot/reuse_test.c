#include "lib/runtime/hotspot/reuse.h"

#include "tests/unit/support/test.h"

/* A JVM with one compiled method. Its code cache is the nmethod alone. */
static struct memory {
    _Alignas(REMOTE_BLOCK_SIZE) struct nmethod {
        uint64_t method;
        uint32_t size;
        uint32_t exception_handler;
        uint16_t header_size;
    } nmethod;
    struct method {
        uint32_t access;
        uint32_t flags;
        uint16_t intrinsic;
    } method;
    uint8_t segment_map;
    uint64_t compilations;
    uint64_t collections;
    uint64_t unloaded_classes;
} memory;

static struct remote remote;

#define ADDRESS(member) ((uint64_t)(uintptr_t)(&memory.member))

static bool fetch(void *context, void *destination, size_t size, uint64_t address)
{
    uint64_t offset = address - ADDRESS(nmethod);
    bool is_inside = offset < sizeof(memory) && size <= sizeof(memory) - offset;

    (void)context;
    if (is_inside)
        memcpy(destination, (const char *)&memory + offset, size);
    return is_inside;
}

static struct jvm make_jvm(uint64_t version)
{
    struct hotspot_process process = {
        .heaps = {{ADDRESS(nmethod), ADDRESS(method), ADDRESS(segment_map)}},
        .blob_size = offsetof(struct nmethod, size),
        .blob_header_size = offsetof(struct nmethod, header_size),
        .nmethod_size = sizeof(struct nmethod),
        .nmethod_exception_handler = offsetof(struct nmethod, exception_handler),
    };
    struct jvm jvm = {
        .facts = {version},
        .tables.values[JVM_METHOD_INTRINSIC] = offsetof(struct method, intrinsic),
        .counters = {[JVM_UNLOADED_CLASSES] = ADDRESS(unloaded_classes),
                     [JVM_FULL_COLLECTIONS] = ADDRESS(collections),
                     [JVM_COMPILATIONS] = ADDRESS(compilations)},
        .remote = &remote,
    };

    memory = (struct memory){
        .nmethod = {ADDRESS(method), sizeof(struct nmethod), 1, sizeof(struct nmethod)}};
    memcpy(jvm.stepper.detail, &process, sizeof(process));
    return jvm;
}

static bool is_in_doubt(struct jvm *jvm)
{
    struct stepped_frame frame = {ADDRESS(nmethod), .stamp = HOTSPOT_COMPILED};

    remote_init(&remote, fetch, NULL);
    return hotspot_find_replacement(jvm, (struct thread_frames){0, &frame, 1}) != 0;
}

TEST(code_is_in_doubt_after_both_a_collection_and_a_compilation)
{
    struct jvm jvm = make_jvm(21);

    memory.collections++;
    assert_false(is_in_doubt(&jvm));
    memory.compilations++;
    assert_true(is_in_doubt(&jvm));
}

TEST(code_that_may_be_installed_but_not_yet_counted_is_in_doubt_after_a_collection)
{
    for (uint64_t version = 20; version <= 21; version++) {
        struct jvm jvm = make_jvm(version);

        memory.method = version < 21 ? (struct method){1U << 24} : (struct method){0, 1U << 7};
        assert_false(is_in_doubt(&jvm));
        memory.collections++;
        assert_true(is_in_doubt(&jvm));
        memory.method = (struct method){0};
        assert_false(is_in_doubt(&jvm));
    }
}

RUN_TESTS(CASE(code_is_in_doubt_after_both_a_collection_and_a_compilation),
          CASE(code_that_may_be_installed_but_not_yet_counted_is_in_doubt_after_a_collection))
