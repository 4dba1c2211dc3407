# make             build into build/; installs nothing
# sudo make run    install what is missing, build, and start smolderd with $(ARGS)
# sudo make test   the same, then run the tests; also test-vm and lint (see TESTING.md)
# make deb         a Debian package; also install and uninstall (see docs/daemon/install.md)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

ARCH := $(shell uname -m)
include lib/arch/$(ARCH)/arch.mk

CC := gcc
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-missing-field-initializers
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -isystem build/generated
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2

files_under = $(sort $(shell find $(1) -name '$(2)'))
LIBRARY_SOURCES := $(filter-out lib/arch/%,$(call files_under,lib,*.c)) \
	$(call files_under,lib/arch/$(ARCH),*.c)
BPF_PARTS := $(call files_under,daemon/collector/sources lib/runtime,*.bpf.h)
BPF_FLAGS := -target bpf -mcpu=v3 -ffreestanding -I. $(ARCH_BPF_FLAGS)
PAGE_ASSETS := $(wildcard lib/format/page/assets/*)
SCHEMAS := $(basename $(call files_under,lib,*.proto))
SCHEMA_OBJECTS := $(SCHEMAS:%=build/objects/%.pb-c.o)
GENERATED_HEADERS := $(SCHEMAS:%=build/generated/%.pb-c.h) build/generated/bpf/sampler.skel.h \
	build/generated/walkers_checksum.h
PROGRAMS := build/bin/smolderd build/bin/smolder build/bin/flamegraph \
	build/libexec/smolder-collector build/libexec/smolder-inspector

FORMAT_LIBRARIES := -lprotobuf-c -ljansson -lz -lzstd
SERVER_LIBRARIES := -lmicrohttpd -lcap -lcurl $(FORMAT_LIBRARIES)
OBJECT_LIBRARIES := -ldeflate -ldw -lelf -liberty -llzma $(ARCH_LIBRARIES)

objects_of = $(patsubst %.c,build/objects/%.o,$(call files_under,$(1),*.c))
# All of a program but its main(), as objects in a folder of build/.
parts_of = $(patsubst %.c,build/$(2)/%.o,$(filter-out %/main.c,$(call files_under,$(1),*.c)))
show = @printf '  %-8s %s\n' $(1) $@ && mkdir -p $(@D)
Q := $(if $(V),,@)

# Under sudo, build as the owner of the checkout, so that a later plain make can write to build/.
OWNER := $(shell [ -n "$$SUDO_UID" ] && [ "$$(id -u)" = 0 ] && [ "$$(stat -c %u .)" = "$$SUDO_UID" ] && \
	echo setpriv --reuid "$$SUDO_UID" --regid "$$SUDO_GID" --clear-groups)
BUILD := $(OWNER) $(MAKE) $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all run clean check-packages
all: $(PROGRAMS)

run:
	@.make/packages install build run
	+@$(BUILD) all
	@exec build/bin/smolderd $(ARGS)

clean:
	rm -rf build

check-packages:
	@CC=$(CC) .make/packages check

# Each program takes from the archive only the objects that it refers to.
build/bin/smolderd: $(call objects_of,daemon/server)
build/bin/smolderd: LIBRARIES := $(SERVER_LIBRARIES)
build/bin/smolder: $(call objects_of,cmd/smolder)
build/bin/smolder: LIBRARIES := -lcap -lcurl $(FORMAT_LIBRARIES)
build/bin/flamegraph: $(call objects_of,cmd/flamegraph)
build/bin/flamegraph: LIBRARIES := $(FORMAT_LIBRARIES)
build/libexec/smolder-collector: $(call objects_of,daemon/collector)
build/libexec/smolder-collector: LIBRARIES := -lbpf -lcap
build/libexec/smolder-inspector: $(call objects_of,daemon/inspector)
build/libexec/smolder-inspector: LIBRARIES := -lseccomp -lcap $(OBJECT_LIBRARIES)

$(PROGRAMS): build/objects/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) $(CFLAGS) -pthread -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES)

build/objects/libsmolder.a: $(LIBRARY_SOURCES:%.c=build/objects/%.o) $(SCHEMA_OBJECTS)
	$(call show,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

build/objects/%.o: %.c | $(GENERATED_HEADERS)
	$(call show,CC)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

build/objects/lib/format/page/html.o: $(PAGE_ASSETS)
build/objects/lib/trace/export/lines.o: lib/trace/export/lines_schema.json

build/objects/%.pb-c.o: build/generated/%.pb-c.h
	$(call show,CC)
	$(Q)$(CC) $(LANGUAGE) $(CFLAGS) -c -o $@ $(<:.h=.c)

build/generated/%.pb-c.h: %.proto | check-packages
	$(call show,PROTOC)
	$(Q)protoc-c --c_out=build/generated $<

# See lib/runtime/chain/walkers.h. It leaves out comments and spacing.
HOSTED_WALKERS := $(wildcard lib/runtime/*/hosted.c)
build/generated/walkers_checksum.h: $(sort $(wildcard $(HOSTED_WALKERS:%/hosted.c=%/*.h) lib/runtime/chain/walk.h \
		$(patsubst %,lib/runtime/%.h,frames terms thread_local) $(patsubst %,lib/unwind/%.h,loop_hints range rule)))
	$(call show,CHECKSUM)
	$(Q)echo "#define WALKERS_CHECKSUM 0x$$(cat $^ | $(CC) -w -fpreprocessed -dD -E -P - | \
		tr -d '[:space:]' | sha256sum | head -c 16)ULL" > $@

# Sources and runtimes bring their own parts of the sampler.
SAMPLER_OBJECTS := $(patsubst %,build/%/bpf/programs/sampler.bpf.o,objects lint)
$(SAMPLER_OBJECTS): BPF_FLAGS += $(BPF_PARTS:%=-include %)
$(SAMPLER_OBJECTS): $(BPF_PARTS)

build/objects/%.bpf.o: %.bpf.c | check-packages
	$(call show,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) -O2 -g -Wall -MD -MP -c -o $@ $<

# Passing it through bpftool's linker leaves out the DWARF and keeps the BTF.
build/generated/bpf/%.skel.h: build/objects/bpf/programs/%.bpf.o
	$(call show,SKELETON)
	$(Q)$(BPFTOOL) gen object $(<:.bpf.o=.linked.o) $<
	$(Q){ echo '#include "bpf/abi.h"'; $(BPFTOOL) gen skeleton $(<:.bpf.o=.linked.o) name $*_bpf; } > $@

include .make/tests.mk
include .make/soak.mk
include .make/threads.mk
include .make/shims.mk
include .make/gpu.mk
include .make/fuzz.mk
include .make/install.mk
include .make/lint.mk
-include $(shell find build/objects build/sanitized build/lint -name '*.d' 2>/dev/null)
