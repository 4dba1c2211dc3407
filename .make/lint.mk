# make lint: formatting, static analysis and warnings as errors, for every language here.

SOURCE_DIRECTORIES := bpf cmd daemon docs lib shim tests
C_FILES := $(shell find $(SOURCE_DIRECTORIES) -name '*.c' -o -name '*.h' -o -name '*.cc' -o -name '*.cu')
BPF_SOURCES := $(filter %.bpf.c,$(C_FILES))
# What is in tests/extending compiles only with its rows, so make test-extending lints it.
HOST_SOURCES := $(filter-out $(BPF_SOURCES) tests/extending/%,$(filter %.c,$(C_FILES)))
PAGE_SCRIPTS := $(filter %.js,$(PAGE_ASSETS))
SHELL_SCRIPTS := .ci/run .make/packages .make/gpu-check-bundle $(wildcard tests/vm/*.sh)
SHELL_SCRIPTS += .make/install .make/deb .make/manuals .make/completion.bash systemd/debian/postrm

.PHONY: lint lint-all lint-format lint-arch lint-scripts lint-page lint-workloads format
lint:
	@.make/packages install build lint
	+@$(BUILD) lint-all
	@echo "lint: clean"

lint-all: lint-format lint-arch lint-scripts lint-page lint-workloads $(patsubst %.c,build/lint/%.o,$(HOST_SOURCES) $(BPF_SOURCES))

format:
	$(Q)clang-format -i $(C_FILES)

lint-format:
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)$(PYTHON) -B .make/check_includes.py

# Each architecture lists patterns for its registers and other names. grep's 1 means no match.
lint-arch:
	$(Q)grep -rniE $(addprefix -f ,$(wildcard lib/arch/*/private_words)) --exclude-dir=arch \
		$(filter-out docs tests,$(SOURCE_DIRECTORIES)); \
		[ $$? = 1 ] || { echo "only an architecture's directory in lib/arch may use these words"; exit 1; }

lint-scripts:
	$(Q)shellcheck $(SHELL_SCRIPTS)
	$(Q)$(PYTHON) -m flake8 --max-line-length 100 --extend-ignore E203 docs tests .make/check_includes.py
	$(Q)$(PYTHON) -m mypy --strict --no-error-summary --cache-dir build/lint/mypy tests/run.py \
		tests/gpu/readout.py tests/gpu/hardware/check.py tests/support/footprint.py
	$(Q)$(PYTHON) -m mypy --strict --no-error-summary --cache-dir build/lint/mypy tests/fuzz/run.py \
		.make/check_includes.py
	$(Q)$(PYTHON) -m mypy --strict --no-error-summary --cache-dir build/lint/mypy \
		--ignore-missing-imports --allow-subclassing-any docs/guide/programs

lint-workloads:
	$(Q)rubocop --cache false --format quiet --config tests/workloads/ruby/.rubocop.yml tests/workloads/ruby
	$(Q)phpcs -q --standard=PSR12 --warning-severity=0 \
		--exclude=PSR1.Classes.ClassDeclaration,PSR1.Files.SideEffects tests/workloads/php

# NODE_PATH is for a Node.js that is not Debian's, which would not find Debian's modules.
lint-page:
	$(Q)NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(PAGE_SCRIPTS) $(wildcard tests/workloads/*.js tests/workloads/javascript/*.js)
	$(Q)tsc --allowJs --checkJs --noEmit --strict --target es2019 --lib es2019,dom,dom.iterable \
		--typeRoots /nonexistent $(PAGE_SCRIPTS)

# With its default bound on paths, the analyzer takes five times as long, and CI has no room for that.
ANALYZER := -Xclang -analyzer-config -Xclang max-nodes=25000

# clang-tidy counts even the warnings that it hides, so its output is shown only on failure.
tidy = output=$$(clang-tidy --quiet $< -- $(ANALYZER) $(1) 2>&1) || { echo "$$output"; exit 1; }

JNI_HEADERS = $(firstword $(wildcard /usr/lib/jvm/java-17-openjdk-*/include))
build/lint/tests/workloads/java/native.o: LANGUAGE += $(addprefix -isystem ,$(JNI_HEADERS) $(JNI_HEADERS)/linux)

build/lint/tests/workloads/openmp.o build/lint/tests/workloads/openmp_remains.o: LANGUAGE += -fopenmp

build/lint/%.o: %.c .clang-tidy | $(GENERATED_HEADERS)
	$(call show,LINT)
	$(Q)$(call tidy,$(LANGUAGE) $(WARNINGS))
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) -O2 -Werror -MD -MP -c -o $@ $<

build/lint/%.bpf.o: %.bpf.c .clang-tidy
	$(call show,LINT)
	$(Q)$(call tidy,$(BPF_FLAGS))
	$(Q)$(CLANG) $(BPF_FLAGS) -O2 -g -Wall -Werror -MD -MP -c -o $@ $<
