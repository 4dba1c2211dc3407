# make fuzz and test-fuzz: libFuzzer on each parser. TESTING.md describes them.

FUZZ_SECONDS ?= 180
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

FUZZERS := $(FUZZ_TARGETS:%=build/fuzz/bin/%)
FUZZ_SPECIMENS := $(addprefix build/fuzz/specimens/,eh-frame debug-frame without-cfi go-1.18 go-1.20 \
	goroutines python hotspot v8 chained probed embedded dwarf-4)
FUZZ_SOURCES := $(LIBRARY_SOURCES) $(wildcard tests/fuzz/support/*.c)
FUZZ_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -fno-pie -ffunction-sections \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

# How deep the stack has been depends on where it lies, which would make a fixed seed's runs differ.
FUZZ_FLAGS += -fno-sanitize-coverage=stack-depth

.PHONY: fuzz test-fuzz fuzzers
fuzzers: $(FUZZERS) $(FUZZ_SPECIMENS)

fuzz test-fuzz:
	@.make/packages install build fuzz
	+@$(BUILD) fuzzers
	@$(OWNER) $(PYTHON) -B tests/fuzz/run.py $(if $(filter fuzz,$@),--seconds $(FUZZ_SECONDS)) \
		$(FUZZ_TARGETS)

build/fuzz/objects/%.o: %.c | $(GENERATED_HEADERS)
	$(call show,CC)
	$(Q)$(CLANG) $(LANGUAGE) $(FUZZ_FLAGS) -MD -MP -c -o $@ $<

build/fuzz/objects/lib/format/page/html.o: $(PAGE_ASSETS)
build/fuzz/objects/lib/trace/export/lines.o: lib/trace/export/lines_schema.json

# Tracing each comparison in loops over a whole chunk would take most of the time.
build/fuzz/objects/lib/unwind/chunk.o: FUZZ_FLAGS += -fno-sanitize=fuzzer-no-link

build/fuzz/%.a:
	$(call show,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

build/fuzz/libsmolder.a: $(FUZZ_SOURCES:%.c=build/fuzz/objects/%.o) $(SCHEMA_OBJECTS)
build/fuzz/collector.a: $(call parts_of,daemon/collector,fuzz/objects)
build/fuzz/inspector.a: $(call parts_of,daemon/inspector,fuzz/objects)
build/fuzz/server.a: $(call parts_of,daemon/server,fuzz/objects)

build/fuzz/bin/asyncio_memory: build/fuzz/objects/tests/unit/support/asyncio_heap.o
build/fuzz/bin/collector_messages build/fuzz/bin/goroutines: build/fuzz/collector.a
build/fuzz/bin/gpu_records: build/fuzz/objects/tests/unit/support/gpu_host.o build/fuzz/collector.a
build/fuzz/bin/gpu_records: LINK_FLAGS := $(GPU_HOST_FLAGS)
build/fuzz/bin/inspector_messages build/fuzz/bin/probe_sites: build/fuzz/inspector.a
build/fuzz/bin/configuration build/fuzz/bin/query: build/fuzz/server.a

# lld is several times as quick, and asks only for what the code that it keeps refers to.
build/fuzz/bin/%: build/fuzz/objects/tests/fuzz/%.o build/fuzz/libsmolder.a
	$(call show,LINK)
	$(Q)$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -no-pie -fuse-ld=lld -Wl,--gc-sections,--as-needed \
		$(LINK_FLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(FORMAT_LIBRARIES) $(OBJECT_LIBRARIES) -lbpf -lcap -lcurl

# Seeds, with no padding between their segments so that most mutations land on something.
SPECIMEN_CC = $(CC) -O2 -Wl,-z,noseparate-code,-z,norelro -o $@ $<
BARE_SPECIMEN_CC = $(SPECIMEN_CC) -nostdlib -static -Wl,--build-id=none

build/fuzz/specimens/debug-frame: SPECIMEN_FLAGS := -fno-asynchronous-unwind-tables -g1 -gz
build/fuzz/specimens/dwarf-4: SPECIMEN_FLAGS := -g1 -gdwarf-4
build/fuzz/specimens/without-cfi: SPECIMEN_FLAGS := -fno-asynchronous-unwind-tables

build/fuzz/specimens/%: tests/workloads/tour.c tests/workloads/spin.h
	$(call show,CC)
	$(Q)$(SPECIMEN_CC) $(SPECIMEN_FLAGS)

build/fuzz/specimens/go-1.%: tests/fuzz/specimens/go.S
	$(call show,CC)
	$(Q)$(BARE_SPECIMEN_CC) -s -DMINOR=$*

$(addprefix build/fuzz/specimens/,goroutines python hotspot v8 chained probed): build/fuzz/specimens/%: tests/fuzz/specimens/%.S
	$(call show,CC)
	$(Q)$(BARE_SPECIMEN_CC) -Wl,--eh-frame-hdr

# Stripped, but for MiniDebugInfo.
build/fuzz/specimens/embedded: build/fuzz/specimens/probed
	$(call show,OBJCOPY)
	$(Q)xz -0 < $< > $@.xz && objcopy --strip-all --add-section .gnu_debugdata=$@.xz $< $@

-include $(shell find build/fuzz/objects -name '*.d' 2>/dev/null)
