# What tests the GPU shim. docs/profiles/gpu.md describes it.

# The double of NVIDIA's libraries, once for each major version of CUDA, and programs that use it.
DOUBLE := build/tests/gpu
DOUBLE_HEADERS := $(wildcard tests/gpu/double/*.h)
DOUBLE_CC = $(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -fPIC -fno-optimize-sibling-calls -pthread \
	-Wl,-rpath,'$$ORIGIN' -o $@ $(filter-out %.h,$^)
DOUBLE_LIBRARY = $(DOUBLE_CC) -shared -Wl,-soname,$(@F)

DOUBLE_FILES := libcudart.so.12 libcudart.so.13 libcupti.so.12 libcupti.so.13 cases-12 cases-13 \
	libblas.so libdeep.so libframework.so libguest.so libplugin-a.so libplugin-b.so libreadout.so libtool.so \
	libnvidia-ml.so.1 names
READOUT_SOURCES := tests/gpu/readout.c lib/proc/maps.c lib/proc/address_space.c lib/runtime/python/code.c \
	$(addprefix lib/gpu/,dictionary.c join.c reader.c) \
	$(addprefix lib/base/,buffer.c file.c hash/map.c log.c memory.c text.c)

.PHONY: gpu-double
gpu-double: $(GPU_SHIM) $(addprefix $(DOUBLE)/,$(DOUBLE_FILES))
test-programs: gpu-double

$(DOUBLE)/libcuda.so.1: tests/gpu/double/driver.c $(DOUBLE_HEADERS)
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY)

$(DOUBLE)/libcudart.so.%: tests/gpu/double/runtime.c $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY) -DCUDA_MAJOR=$*

# As in the real one, its symbols have a version, and its calls to itself stay within it.
$(DOUBLE)/libcupti.so.%: $(wildcard tests/gpu/double/cupti_*.c) $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY) -DCUDA_MAJOR=$* -Wl,--default-symver,-Bsymbolic

$(DOUBLE)/libtool.so: tests/gpu/workloads/tool.c $(DOUBLE)/libcupti.so.13
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY)

$(DOUBLE)/libnvidia-ml.so.1: tests/gpu/double/nvml.c
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY)

$(DOUBLE)/cases-%: $(addprefix tests/gpu/workloads/,cases.c troubles.c wander.c cases.h) lib/gpu/records.h \
		$(DOUBLE)/libcudart.so.% $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_CC) -DCUDA_MAJOR=$* -rdynamic

$(DOUBLE)/names: tests/gpu/workloads/names.c $(DOUBLE)/libcudart.so.13 $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_CC)

$(DOUBLE)/libplugin-%.so: tests/gpu/workloads/plugin.c $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY) -DNAME=plugin_$* -DROOM=$(if $(filter a,$*),24,88)

$(DOUBLE)/lib%.so: tests/gpu/workloads/%.c $(DOUBLE)/libcudart.so.13 $(DOUBLE)/libcuda.so.1
	$(call show,CC)
	$(Q)$(DOUBLE_LIBRARY)

$(DOUBLE)/libguest.so: lib/gpu/records.h

# It goes to hosts with older libraries than ours, as the shim does.
$(DOUBLE)/libreadout.so: $(READOUT_SOURCES:%.c=build/objects/shared/%.o)
	$(call show,LINK)
	$(Q)$(CC) -shared -Wl,--gc-sections,-z,defs -o $@ $^ $(OLD_GLIBC)

.PHONY: test-cuda test-gpu gpu-check-bundle
test-cuda:
	@.make/packages install build test bundle
	+@$(BUILD) all gpu-double
	@$(PYTHON) -B tests/run.py -- tests/gpu tests/e2e/gpu/test_lifecycle.py $(PYTEST_ARGS)

test-gpu:
	@.make/packages install build
	+@$(BUILD) all $(DOUBLE)/libreadout.so
	@$(PYTHON) -B tests/gpu/hardware/check.py

gpu-check-bundle:
	@.make/packages install build bundle
	+@$(BUILD) all $(DOUBLE)/libreadout.so
	@$(OWNER) .make/gpu-check-bundle build/smolder-gpu-check.tar.gz
