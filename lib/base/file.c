#include "lib/base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

int file_read_all(int descriptor, size_t limit, struct buffer *contents)
{
    size_t start = contents->count;

    for (;;) {
        vector_reserve(contents, 4096);

        ssize_t length = read(descriptor, contents->items + contents->count,
                              contents->capacity - contents->count);
        if (length == 0)
            return 0;
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return -errno;

        contents->count += (size_t)length;
        if (contents->count - start > limit)
            return -EFBIG;
    }
}

int file_read(struct buffer *contents, size_t limit, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);

    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? -errno : file_read_all(descriptor, limit, contents);
}

int file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t length = write(descriptor, (const char *)bytes + done, size - done);

        if (length >= 0)
            done += (size_t)length;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int file_make_directory(const char *path)
{
    AUTO_FREE char *partial = memory_copy_string(path);

    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0755);
        *slash = '/';
    }
    if (mkdir(path, 0700) && errno != EEXIST)
        return -errno;

    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || faccessat(directory, ".", W_OK, AT_EACCESS))
        return -errno;
    return TAKE_DESCRIPTOR(directory);
}

int file_create_sealed(const char *name, const void *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0)
        return -errno;

    int error = file_write_all(descriptor, bytes, size);
    if (error)
        return error;

    if (fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return -errno;
    return TAKE_DESCRIPTOR(descriptor);
}

void file_fill_standard_descriptors(void)
{
    int descriptor;

    do {
        descriptor = open("/dev/null", O_RDWR);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    cleanup_descriptor(&descriptor);
}
