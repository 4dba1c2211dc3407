# Building and running the tests. TESTING.md describes them.

SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst %.c,build/%,$(call files_under,tests/unit,*_test.c))
UNIT_SUPPORT := $(LIBRARY_SOURCES) $(wildcard tests/unit/support/*.c)
PREBUILT_WORKLOADS := $(addprefix build/tests/workloads/,replay sandboxed tour tour-without-cfi-O0 tour-without-cfi-O2)

# Debian's, which sees Debian's pytest whatever else is on the PATH.
PYTHON ?= /usr/bin/python3

# These mostly wait, or care little how busy the machine is, so they run beside the rest.
SIDE_TESTS := $(addprefix tests/e2e/,docs files push \
	$(patsubst %,daemon/test_%.py,access comparing configuration examples history http install overload quiet_daemon) \
	$(patsubst %,names/test_%.py,debuginfod labels) $(patsubst %,commands/test_%.py,doctor doctor_process errors) \
	trace/test_trace_reading.py)

# So do these, in a third group.
MORE_SIDE_TESTS := $(addprefix tests/e2e/,gpu heap php python ruby daemon/test_local_users.py names/test_debug_info.py \
	$(patsubst %,stacks/test_%.py,faults lifetimes) java/test_java_service.py javascript/test_node_probes.py)

# A guest takes one CPU, so two run at once.
SIDE_VM_TESTS := tests/vm/test_probes.py tests/vm/test_types.py

SIDE_JAVA_TESTS := $(patsubst %,tests/e2e/java/test_java_%.py,frames pauses service)
# It evens out the two groups.
SIDE_JAVA_CASE := e2e/java/test_virtual_threads.py::test_a_mounted_virtual_thread_has_all_of_its_own_frames

SIDE_HEAP_CASE := e2e/heap_programs/test_cpython_suite.py::test_subprocess

# They need packages that make test does not install.
RUBY_PHP_ONLY := $(foreach name,ruby php,$(patsubst %,tests/e2e/$(name)/test_$(name)_%.py,layout service))

BENCHMARKS ?= $(basename $(notdir $(wildcard tests/bench/*.py)))

.PHONY: bench test test-browser test-causes test-extending test-guide test-heap-programs test-vm test-pytorch test-pythons test-javas test-nodes test-ruby-php test-runtimes test-tenants test-viewers test-programs
test-programs: all $(UNIT_TESTS) $(PREBUILT_WORKLOADS)

test:
	@.make/packages install build test
	+@$(BUILD) test-programs
	@$(PYTHON) -B tests/run.py $(UNIT_TESTS) -- tests/e2e --ignore tests/e2e/extending --ignore tests/e2e/pytorch \
		--ignore tests/e2e/browser --ignore tests/e2e/runtimes --ignore tests/e2e/tenants --ignore tests/e2e/viewers \
		--ignore tests/e2e/java/test_java_programs.py --ignore tests/e2e/javascript/test_node_programs.py \
		--ignore tests/e2e/guide --ignore tests/e2e/causes --ignore tests/e2e/heap_programs \
		$(SIDE_TESTS:%=--ignore %) $(MORE_SIDE_TESTS:%=--ignore %) $(PYTEST_ARGS) \
		-- $(SIDE_TESTS) $(PYTEST_ARGS) \
		-- $(MORE_SIDE_TESTS) $(RUBY_PHP_ONLY:%=--ignore %) --ignore tests/e2e/gpu/test_lifecycle.py $(PYTEST_ARGS)

# After this, the suites that .ci/run pairs can run at once, since none of them has anything left
# to install or build that another needs.
.PHONY: side-by-side
side-by-side:
	@.make/packages install build test browser viewers bundle manual deb vm service guide heap-programs runtimes lint
	+@$(BUILD) installable gpu-double

test-browser:
	@.make/packages install build browser
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/browser $(PYTEST_ARGS)

test-causes:
	@.make/packages install build test runtimes
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/causes $(PYTEST_ARGS)

test-extending:
	@.make/packages install build test lint
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/extending $(PYTEST_ARGS)

test-guide:
	@.make/packages install build test guide
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/guide $(PYTEST_ARGS)

# CPython's tests mostly sleep, so the longest runs beside the rest.
test-heap-programs:
	@.make/packages install build test heap-programs
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/heap_programs --deselect $(SIDE_HEAP_CASE) $(PYTEST_ARGS) \
		-- tests/$(SIDE_HEAP_CASE) $(PYTEST_ARGS)

test-pythons:
	@.make/packages install build test
	+@$(BUILD) all gpu-double
	@SMOLDER_PYTHONS="$${SMOLDER_PYTHONS:-conda-forge}" $(PYTHON) -B tests/run.py \
		-- tests/e2e/python --half=0 $(PYTEST_ARGS) -- tests/e2e/python --half=1 $(PYTEST_ARGS)

test-javas:
	@.make/packages install build test javas
	+@$(BUILD) all
	@SMOLDER_JAVAS="$${SMOLDER_JAVAS:-conda-forge}" $(PYTHON) -B tests/run.py \
		-- $(SIDE_JAVA_TESTS) tests/$(SIDE_JAVA_CASE) $(PYTEST_ARGS) \
		-- tests/e2e/java $(SIDE_JAVA_TESTS:%=--ignore %) --deselect $(SIDE_JAVA_CASE) $(PYTEST_ARGS)

test-nodes:
	@.make/packages install build test nodes
	+@$(BUILD) all
	@SMOLDER_NODES="$${SMOLDER_NODES:-conda-forge}" $(PYTHON) -B tests/run.py \
		-- tests/e2e/javascript --node-half=0 $(PYTEST_ARGS) -- tests/e2e/javascript --node-half=1 $(PYTEST_ARGS)

test-ruby-php:
	@.make/packages install build test phps rubies
	+@$(BUILD) all gpu-double
	@SMOLDER_RUBIES="$${SMOLDER_RUBIES:-conda-forge}" SMOLDER_PHPS="$${SMOLDER_PHPS:-conda-forge}" \
		$(PYTHON) -B tests/run.py -- tests/e2e/ruby $(PYTEST_ARGS) -- tests/e2e/php $(PYTEST_ARGS)

test-pytorch:
	@.make/packages install build test
	+@$(BUILD) all gpu-double
	@$(PYTHON) -B tests/run.py -- tests/e2e/pytorch $(PYTEST_ARGS)

test-runtimes:
	@.make/packages install build test runtimes
	+@$(BUILD) all
	@$(PYTHON) -B tests/run.py -- tests/e2e/runtimes $(PYTEST_ARGS)

test-tenants:
	@.make/packages install build test
	+@$(BUILD) all gpu-double
	@$(PYTHON) -B tests/run.py -- tests/e2e/tenants $(PYTEST_ARGS)

test-viewers:
	@.make/packages install build test browser viewers
	+@$(BUILD) all gpu-double
	@$(PYTHON) -B tests/run.py -- tests/e2e/viewers $(PYTEST_ARGS)

# offcputime knows no PID namespaces, so that script names its one target instead.
bench:
	@.make/packages install build test browser bench javas nodes phps rubies
	+@$(BUILD) all gpu-double build/tests/workloads/storm_trace
	@for script in $(BENCHMARKS:%=tests/bench/%.py); do \
		apart='unshare -pf --mount-proc --kill-child'; \
		[ $$script != tests/bench/offcputime.py ] || apart=; \
		PYTHONPATH=tests $$apart $(PYTHON) -B $$script || exit; \
	done

test-vm:
	@.make/packages install build vm
	+@$(BUILD) all gpu-double
	@$(OWNER) $(PYTHON) -B tests/run.py -- tests/vm $(SIDE_VM_TESTS:%=--ignore %) $(PYTEST_ARGS) \
		-- $(SIDE_VM_TESTS) $(PYTEST_ARGS)

build/sanitized/%.o: %.c | $(GENERATED_HEADERS)
	$(call show,CC)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZERS) -MD -MP -c -o $@ $<

build/sanitized/lib/format/page/html.o: $(PAGE_ASSETS)
build/sanitized/lib/trace/export/lines.o: lib/trace/export/lines_schema.json

build/sanitized/%.a:
	$(call show,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

build/sanitized/libsmolder.a: $(UNIT_SUPPORT:%.c=build/sanitized/%.o) $(SCHEMA_OBJECTS)
build/sanitized/collector.a: $(call parts_of,daemon/collector,sanitized)
build/sanitized/server.a: $(call parts_of,daemon/server,sanitized)

$(filter build/tests/unit/collector/%,$(UNIT_TESTS)): build/sanitized/collector.a
build/tests/unit/collector/stacks/runtimes/functions_test: build/sanitized/daemon/inspector/decoding.o
$(filter build/tests/unit/server/%,$(UNIT_TESTS)): build/sanitized/server.a

# What tests/unit/support/gpu_host.c replaces.
GPU_HOST_FLAGS := $(addprefix -Xlinker --wrap=,clock_gettime kill bpf_program__set_autoload \
	gpu_finder_advance gpu_neighbours_advance)
build/tests/unit/collector/sources/gpu/%: LINK_FLAGS := $(GPU_HOST_FLAGS)

build/tests/unit/%: build/sanitized/tests/unit/%.o build/sanitized/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) $(SANITIZERS) -fuse-ld=lld $(LINK_FLAGS) -pthread -o $@ $(filter %.o,$^) \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
		-Wl,--as-needed -lcmocka -lmicrohttpd -lbpf -lcap -lcurl $(FORMAT_LIBRARIES) $(OBJECT_LIBRARIES)

build/tests/workloads/tour: tests/workloads/tour.c tests/workloads/spin.h
	$(call show,CC)
	$(Q)$(CC) -O2 -fomit-frame-pointer -Wl,-z,lazy -o $@ $<

build/tests/workloads/sandboxed: build/objects/tests/workloads/sandboxed.o build/objects/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) -o $@ $^ -lseccomp -lcap

build/tests/workloads/replay: build/objects/tests/workloads/replay.o build/objects/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) -o $@ $^ $(FORMAT_LIBRARIES)

build/tests/workloads/storm_trace: build/objects/tests/workloads/storm_trace.o build/objects/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) -o $@ $^ $(FORMAT_LIBRARIES)

build/tests/workloads/tour-without-cfi-%: tests/workloads/tour.c tests/workloads/spin.h
	$(call show,CC)
	$(Q)$(CC) -$* -fomit-frame-pointer -fno-asynchronous-unwind-tables -Wl,-z,now -o $@ $<
