# The long runs. docs/endurance.md describes them.

SOAK_MINUTES ?= 30

.PHONY: soak
soak:
	@.make/packages install build test
	+@$(BUILD) all gpu-double
	@SMOLDER_SOAK_MINUTES=$(SOAK_MINUTES) $(PYTHON) -B tests/run.py -- tests/soak -s $(PYTEST_ARGS)
