# The long runs. docs/endurance.md describes them.

SOAK_MINUTES ?= 30

.PHONY: soak
soak:
	@.make/packages install build test
	+@$(BUILD) all gpu-double build/tests/workloads/smolderd-with-full-slices
	@SMOLDER_SOAK_MINUTES=$(SOAK_MINUTES) $(PYTHON) -B tests/run.py -- tests/soak -s $(PYTEST_ARGS)

build/tests/workloads/smolderd-with-full-slices: build/objects/tests/workloads/full_slices.o \
		$(call objects_of,daemon/server) build/objects/libsmolder.a
	$(call show,LINK)
	$(Q)$(CC) -pthread -Wl,--wrap=profile_decode -o $@ $^ $(SERVER_LIBRARIES)
