# The process in which check, bench and tune compile and run kernels. It needs CUDA's headers, and
# links none of its libraries.

WORKER := $(BUILD)/ktrace-worker

ifneq ($(HAVE_CUDA),)
all: $(WORKER)
endif

$(WORKER): $(call objects,$(call sources,kernels/worker)) $(CORE)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/objects/kernels/worker/activity.o: CPPFLAGS += -isystem $(CUDA_HOME)/extras/CUPTI/include
