#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/ipc/parcel.h"
#include "tests/unit/support/test.h"

static void assert_holds_text(int descriptor)
{
    char text[5] = {0};

    assert_int_equal(pread(descriptor, text, 4, 0), 4);
    assert_string_equal(text, "text");
}

TEST(a_parcel_gives_its_file_again_and_again_with_or_without_a_guard)
{
    for (int is_guarded = 0; is_guarded <= 1; is_guarded++) {
        int file = file_create_sealed("file", "text", 4);
        AUTO_CLOSE int guard = is_guarded ? open("/", O_PATH) : -1;
        AUTO_CLOSE int parcel = parcel_wrap(file, guard);
        close(file);

        for (int i = 0; i < 2; i++) {
            AUTO_CLOSE int copy = dup(parcel);

            parcel_unwrap(&copy);
            assert_holds_text(copy);
        }

        AUTO_CLOSE int first = parcel_open_guard(parcel);
        assert_int_equal((fcntl(first, F_GETFL) & O_PATH) != 0, is_guarded);
    }
}

TEST(a_plain_descriptor_is_left_alone)
{
    AUTO_CLOSE int file = file_create_sealed("file", "text", 4);
    int before = file;

    parcel_unwrap(&file);
    assert_int_equal(file, before);
    assert_holds_text(file);
}

RUN_TESTS(CASE(a_parcel_gives_its_file_again_and_again_with_or_without_a_guard),
          CASE(a_plain_descriptor_is_left_alone))
