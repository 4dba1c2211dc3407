# make test-threads: the programs under ThreadSanitizer, built in build/threads/.

# It cannot run under the inspector's seccomp filter; the inspector has one thread anyway.
THREAD_SANITIZER := -O1 -g1 -fsanitize=thread
THREAD_PROGRAMS := $(addprefix build/threads/,bin/smolderd bin/smolder libexec/smolder-collector)

thread_objects_of = $(patsubst %.c,build/threads/%.o,$(call files_under,$(1),*.c))

.PHONY: test-threads thread-programs
thread-programs: $(THREAD_PROGRAMS) build/threads/libexec/smolder-inspector

test-threads:
	@.make/packages install build test
	+@$(BUILD) all gpu-double thread-programs
	@$(PYTHON) -B tests/run.py -- tests/threads $(PYTEST_ARGS)

build/threads/bin/smolderd: $(call thread_objects_of,daemon/server)
build/threads/bin/smolder: $(call thread_objects_of,cmd/smolder)
build/threads/libexec/smolder-collector: $(call thread_objects_of,daemon/collector)

$(THREAD_PROGRAMS): build/threads/tests/threads/sanitizer.o build/threads/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) $(THREAD_SANITIZER) -pthread -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		-Wl,--as-needed -lmicrohttpd -lbpf -lcap -lcurl $(FORMAT_LIBRARIES)

build/threads/libexec/smolder-inspector: build/libexec/smolder-inspector
	$(call show,COPY)
	$(Q)cp --remove-destination $< $@

build/threads/libsmolder.a: $(LIBRARY_SOURCES:%.c=build/threads/%.o) $(SCHEMA_OBJECTS)
	$(call show,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

build/threads/%.o: %.c | $(GENERATED_HEADERS)
	$(call show,CC)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(THREAD_SANITIZER) -MD -MP -c -o $@ $<

build/threads/lib/format/page/html.o: $(PAGE_ASSETS)
build/threads/lib/trace/export/lines.o: lib/trace/export/lines_schema.json

-include $(shell find build/threads -name '*.d' 2>/dev/null)
