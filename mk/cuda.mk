# CUDA programs. NAME is built with annotations, and NAME-plain without.

NVCC ?= $(CUDA_HOME)/bin/nvcc
# The GPU of this machine, else Hopper.
CUDA_ARCH ?= $(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | head -n 1 | tr -cd 0-9),90)
CUDA_TARGET = -arch=sm_$(CUDA_ARCH)
HOPPER_TARGET := -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
CUDA_COMPILE = $(NVCC) -std=c++17 -O3 $(if $(filter -G,$(CUDA_FLAGS)),,-lineinfo) -I. -Icapture/include -MMD -MP -MF $@.d $(CUDA_TARGET) $(CUDA_FLAGS)

EXAMPLES := $(patsubst kernels/examples/%.cu,$(BUILD)/examples/%,$(wildcard kernels/examples/*.cu))

.PHONY: examples
examples: $(EXAMPLES)

$(BUILD)/examples/hopper_%: CUDA_TARGET = $(HOPPER_TARGET)

$(BUILD)/examples/%: kernels/examples/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -o $@ $<

$(BUILD)/examples/%-plain: kernels/examples/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -o $@ $<

$(BUILD)/tests/%: tests/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -o $@ $< $(CUDA_LIBRARIES)

$(BUILD)/tests/%-plain: tests/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -o $@ $< $(CUDA_LIBRARIES)

$(BUILD)/tests/%-markers: tests/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE_MARKERS -o $@ $< $(CUDA_LIBRARIES)

.PHONY: demo
demo:
	@scripts/packages install build
	@$(MAKE) --no-print-directory $(JOBS) all
	@MAKE="$(MAKE)" scripts/demo $(BUILD)
