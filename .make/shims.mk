# The libraries that are loaded into users' processes.

GPU_SHIM := build/lib/libsmolder-gpu.so
HEAP_SHIM := build/lib/libsmolder-heap.so
SHIM_SOURCES := $(wildcard shim/common/*.c) lib/runtime/python/versions.c \
	$(addprefix lib/unwind/,cfi_rows.c cfi_rule.c cfi_table.c expression.c)
shared_objects = $(patsubst %.c,build/objects/shared/%.o,$(1))

# Hardening would have one abort, and what would allocate is dropped with the sections never used.
SHIM_FLAGS := -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -fno-plt \
	-fasynchronous-unwind-tables -fno-stack-protector -U_FORTIFY_SOURCE -include shim/common/old_glibc.h

# Before 2.34, glibc kept some of its functions in these.
OLD_GLIBC := -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0 -Wl,--as-needed

# A shim stays loaded, since CUPTI and CPython keep pointers into it.
LINK_SHIM = $(CC) $(CFLAGS) -shared -Wl,--gc-sections,-z,defs,-z,nodelete,-z,relro,-z,now $(LDFLAGS) \
	-o $@ $(filter %.o,$^)

all: $(GPU_SHIM) $(HEAP_SHIM)

build/objects/shared/%.o: %.c | check-packages build/generated/walkers_checksum.h
	$(call show,CC)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) -MD -MP -c -o $@ $<

$(GPU_SHIM): $(call shared_objects,$(SHIM_SOURCES) $(wildcard shim/gpu/*.c) lib/runtime/chain/walkers.c \
		$(HOSTED_WALKERS)) shim/gpu/exports.map
	$(call show,LINK)
	$(Q)$(LINK_SHIM) -Wl,--version-script,shim/gpu/exports.map $(OLD_GLIBC)

# A hook that calls malloc or free means the program's, as glibc's own functions do.
build/objects/shared/shim/heap/%.o: SHIM_FLAGS += -fno-builtin-malloc -fno-builtin-free -fno-builtin-realloc

# It changes the protection of its symbol table, so that must share no page with code.
$(HEAP_SHIM): $(call shared_objects,$(SHIM_SOURCES) $(call files_under,shim/heap,*.c))
	$(call show,LINK)
	$(Q)$(LINK_SHIM) -Wl,-z,separate-code
