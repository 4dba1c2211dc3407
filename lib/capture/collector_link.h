/*
 * The requests that a front end may send to the collector while it holds a profile. Only the thread
 * that holds the profile may call these functions.
 */
#pragma once

#include <stdbool.h>

#include "lib/ipc/collector_messages.h"

struct open_file {
    /* -1 if there is none. One from the collector is a parcel, which only an inspector opens. */
    int descriptor;
    struct opened_file about;
};

#define NO_OPEN_FILE ((struct open_file){.descriptor = -1})
#define AUTO_OPEN_FILE CLEANUP(open_file_close)

void open_file_close(struct open_file *file);

struct open_file collector_open_file(int collector, uint32_t handle);

/* Opens a path in the root of the process that mapped `handle`, or with 0, in the collector's. */
struct open_file collector_open_debug_file(int collector, uint32_t handle, const char *path);

/* Returns a socket to a new inspector, which replaces the last in that place. */
int collector_start_inspector(int collector, struct inspector_place place);

/* That inspector has stalled over a file. Returns whether the file's mount is known to hang. */
bool collector_check_file(int collector, struct inspector_place place, uint32_t handle);

/* The file no longer holds what it did, so later samples should open it afresh. */
void collector_report_changed(int collector, uint32_t handle);
