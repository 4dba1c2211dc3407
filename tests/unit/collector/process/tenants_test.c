#include "daemon/collector/process/tenants.h"
#include "tests/unit/support/test.h"

#define USER_UNITS "0::/user.slice/user-1000.slice/user@1000.service/app.slice/"
#define CONTAINER \
    "0::/docker/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef/system.slice/"

static uint64_t key_of(const char *cgroup, uint32_t user, const char *program)
{
    struct process_labels labels = {0};
    struct process process = {.labels = cgroup ? &labels : NULL, .name.read = (char *)program};

    cgroup_labels_parse(cgroup ?: "", &labels.cgroup);
    uint64_t key = tenants_key(&process, user);
    cgroup_labels_deinit(&labels.cgroup);
    return key;
}

TEST(a_unit_of_a_user_or_container_is_not_the_system_service_of_that_name)
{
    uint64_t system = key_of("0::/system.slice/nginx.service", 0, "nginx");

    assert_int_not_equal(key_of(USER_UNITS "nginx.service", 1000, "nginx"), system);
    assert_int_not_equal(key_of(CONTAINER "nginx.service", 0, "nginx"), system);
    assert_int_not_equal(key_of("0::/", 0, "nginx.service"), system);
}

TEST(a_tenant_cannot_multiply_itself_by_units_users_or_names)
{
    assert_int_equal(key_of(USER_UNITS "a.service", 1000, "a"), key_of(NULL, 1000, "b"));
    assert_int_equal(key_of(USER_UNITS "a.service", 1000, "a"),
                     key_of(USER_UNITS "b.service", 100000, "b"));
    assert_int_equal(key_of(CONTAINER "a.service", 0, "a"), key_of(CONTAINER "b.scope", 33, "b"));
    assert_int_equal(key_of("0::/system.slice/web.service", 0, "a"),
                     key_of("0::/system.slice/web.service/b.service", 33, "b"));
    assert_int_equal(task_tenant(&(struct task_identity){.cgroup_token = 1, .user = 1000}),
                     task_tenant(&(struct task_identity){.cgroup_token = 2, .user = 1000}));
}

TEST(users_and_the_programs_of_root_are_told_apart)
{
    assert_int_not_equal(key_of("0::/", 1000, "a"), key_of("0::/", 1001, "a"));
    assert_int_not_equal(key_of("0::/", 0, "a"), key_of("0::/", 0, "b"));
}

RUN_TESTS(CASE(a_unit_of_a_user_or_container_is_not_the_system_service_of_that_name),
          CASE(a_tenant_cannot_multiply_itself_by_units_users_or_names),
          CASE(users_and_the_programs_of_root_are_told_apart))
