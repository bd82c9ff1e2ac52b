# The process in which check, bench and tune compile and run kernels. It needs CUDA's headers, and
# links none of its libraries.

WORKER := $(BUILD)/ktrace-worker

ifneq ($(HAVE_CUDA),)
all: $(WORKER)
endif

$(WORKER): $(call objects,$(call sources,kernels/worker)) $(CORE)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/objects/kernels/worker/activity.o: CPPFLAGS += -isystem $(CUDA_HOME)/extras/CUPTI/include

HARNESS_MOCK := $(BUILD)/tests/kernels/mock/libcuda.so.1

test-programs: $(if $(HAVE_CUDA),$(HARNESS_MOCK))

$(HARNESS_MOCK): $(call objects,tests/kernels/mock/driver.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) -o $@ $^

.PHONY: bench-tuning

bench-tuning: all
	tests/bench/tuning $(BUILD)
