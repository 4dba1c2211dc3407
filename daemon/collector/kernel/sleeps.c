#include "daemon/collector/kernel/sleeps.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Kernels inline different functions, so each way of waiting has several. The first match wins. */
static const struct {
    enum wait_cause cause;
    const char *const *patterns;
} sleeps[] = {
    {CAUSE_PAGE_FAULT,
     PATTERNS("handle_mm_fault", "do_user_addr_fault", "*exc_page_fault", "do_page_fault")},
    {CAUSE_TIMER, PATTERNS("*nanosleep*", "common_nsleep*", "timerfd_read*", "msleep*")},
    {CAUSE_CHILD, PATTERNS("do_wait", "kernel_wait*", "*sys_wait4", "*sys_waitid", "*sys_vfork",
                           "wait_for_vfork_done", "kernel_clone")},
    {CAUSE_POLL,
     PATTERNS("ep_poll", "do_epoll_*", "*sys_epoll_*wait*", "do_select", "core_sys_select",
              "do_poll", "do_sys_poll", "io_cqring_wait*", "*sys_io_uring_enter")},
    {CAUSE_PIPE, PATTERNS("*pipe_read", "*pipe_write", "pipe_wait*", "fifo_open", "[io]pipe_prep",
                          "splice_from_pipe_next", "wait_for_space")},
    {CAUSE_NETWORK, PATTERNS("tcp_*", "udp*_recvmsg", "inet_*", "__inet_*", "sk_*", "sock_*",
                             "__skb_wait_*", "unix_*", "__unix_*", "netlink_*", "*sys_connect*",
                             "*sys_accept*", "*sys_recv*", "*sys_sendto", "*sys_send*msg")},
    {CAUSE_CHANNEL, PATTERNS("do_msgrcv", "do_msgsnd", "*mq_timed*")},
    {CAUSE_LOCK, PATTERNS("*futex*", "*semtimedop", "*locks_lock_inode_wait", "do_lock_file_wait",
                          "fcntl_setlk", "*sys_flock", "*mutex_lock*", "rwsem_down_*")},
    {CAUSE_DISK, PATTERNS("folio_wait_*", "filemap_*", "balance_dirty_pages*", "*sys_fsync",
                          "*sys_fdatasync", "vfs_fsync*", "sync_inodes_sb", "jbd2_*", "ext4_*",
                          "xfs_*", "xlog_*", "btrfs_*", "blkdev_*", "submit_bio*", "nfs_*",
                          "nfs4_*", "request_wait_answer", "*fuse_simple_request", "read_events")},
};

enum wait_cause sleeps_cause_of(const char *function)
{
    /* The compiler names its copies of a function as in "do_poll.constprop.0". */
    AUTO_FREE char *name = memory_format("%.*s", (int)strcspn(function, "."), function);

    for (size_t i = 0; i < ARRAY_SIZE(sleeps); i++) {
        for (const char *const *pattern = sleeps[i].patterns; *pattern; pattern++) {
            if (fnmatch(*pattern, name, 0) == 0)
                return sleeps[i].cause;
        }
    }
    return CAUSE_OTHER;
}
