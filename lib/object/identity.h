/* Identifies a file and detects whether it has changed, without reading its contents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t change_time;
    uint64_t modify_time;
};

/* Fails with -EINVAL for anything but a regular file. */
int file_identity_read(int descriptor, struct file_identity *identity);

/* Ignores the change time, which also moves when a file is renamed or deleted. */
bool file_identity_holds(int descriptor, const struct file_identity *identity);

/* As far as the kernel knows without asking a server. */
bool file_is_deleted(int descriptor);
