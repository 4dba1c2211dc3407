#include "tests/fuzz/support/harness.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

/* libFuzzer passes over any flag with two dashes. */
#define SEEDS_FLAG "--write-seeds="
#define SPECIMEN_SIZE_LIMIT (1U << 20)

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
void __sanitizer_report_error_summary(const char *summary);

static const char *seed_directory;

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    if (*count == 2 && text_starts_with((*arguments)[1], SEEDS_FLAG)) {
        seed_directory = (*arguments)[1] + strlen(SEEDS_FLAG);
        fuzz_make_seeds();
        exit(EXIT_SUCCESS);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_one(cursor_over(bytes, size));
    return 0;
}

/* Standard error is closed, since parsers log what they refuse, but a sanitizer can still speak. */
void fuzz_fail(const char *message)
{
    __sanitizer_report_error_summary(message);
    abort();
}

void fuzz_seed(const void *bytes, size_t size)
{
    static unsigned count;
    AUTO_FREE char *path = memory_format("%s/%03u", seed_directory, count++);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    REQUIRE(file >= 0 && file_write_all(file, bytes, size) == 0);
}

void fuzz_seed_texts(const char *const *texts)
{
    for (; *texts; texts++)
        fuzz_seed(*texts, strlen(*texts));
}

void fuzz_read_specimen(const char *name, struct buffer *bytes)
{
    REQUIRE(file_read(bytes, SPECIMEN_SIZE_LIMIT, "build/fuzz/specimens/%s", name) == 0);
}

void fuzz_seed_specimen(const char *name)
{
    AUTO_BUFFER struct buffer bytes = {0};

    fuzz_read_specimen(name, &bytes);
    fuzz_seed(bytes.items, bytes.count);
}

struct cursor fuzz_take_part(struct cursor *input)
{
    size_t size = cursor_u16(input);

    size = MINIMUM(size, input->left);
    void *copy = memory_resize(NULL, MAXIMUM(size, (size_t)1), 1);
    cursor_read(input, copy, size);
    return cursor_over(copy, size);
}

void fuzz_append_part(struct buffer *seed, const void *bytes, size_t size)
{
    uint16_t short_size = (uint16_t)size;

    REQUIRE(short_size == size);
    buffer_append_value(seed, short_size);
    buffer_append(seed, bytes, size);
}

char *fuzz_text(struct cursor input)
{
    char *text = strndup(input.left > 0 ? (const char *)input.next : "", input.left);

    REQUIRE(text);
    return text;
}

int fuzz_file(struct cursor bytes)
{
    int file = memfd_create("input", MFD_CLOEXEC);

    REQUIRE(file >= 0 && file_write_all(file, bytes.next, bytes.left) == 0);
    REQUIRE(lseek(file, 0, SEEK_SET) == 0);
    return file;
}

bool fuzz_lies_within(struct cursor part, struct cursor whole)
{
    uintptr_t offset = (uintptr_t)part.next - (uintptr_t)whole.next;

    return part.left == 0 || (offset <= whole.left && part.left <= whole.left - offset);
}
