#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "daemon/collector/process/files/opening.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "tests/unit/support/test.h"

/* Stops once it has a mount namespace of its own, in which `source` is bound over /usr. */
static void act_as_tenant(const char *source)
{
    if ((unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) &&
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount(source, "/usr", NULL, MS_BIND | MS_REC, NULL) == 0)
        raise(SIGSTOP);
    _exit(0);
}

static uint64_t mount_of_tenants_usr(const char *source)
{
    pid_t tenant = fork();
    int status;

    if (tenant == 0)
        act_as_tenant(source);
    assert_int_equal(waitpid(tenant, &status, WUNTRACED), tenant);
    if (!WIFSTOPPED(status))
        skip();

    AUTO_FREE char *path = memory_format("/proc/%d/root", tenant);
    AUTO_CLOSE int root = open(path, O_PATH);
    AUTO_CLOSE int file = openat(root, "usr", O_PATH);
    struct opening opening = {file, root};
    opening_complete(&opening, false);

    kill(tenant, SIGKILL);
    waitpid(tenant, NULL, 0);
    assert_true(file >= 0);
    return opening.mount;
}

/* As systemd's ProtectSystem does. */
TEST(the_hosts_usr_is_known_through_another_mount)
{
    assert_int_equal(mount_of_tenants_usr("/usr"), 0);
}

TEST(what_a_tenant_mounts_on_usr_is_not_the_hosts)
{
    assert_int_not_equal(mount_of_tenants_usr("/usr/bin"), 0);
}

RUN_TESTS(CASE(the_hosts_usr_is_known_through_another_mount),
          CASE(what_a_tenant_mounts_on_usr_is_not_the_hosts))
