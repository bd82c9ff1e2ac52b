# What the tests of the launcher run.

HOST_PROGRAM := $(BUILD)/tests/gpu/programs/host
DRIVER_PROGRAM := $(BUILD)/tests/gpu/programs/driver_api

$(HOST_PROGRAM): $(BUILD)/libktrace.so $(CORE)
$(HOST_PROGRAM): private CUDA_LIBRARIES = -L$(BUILD) -lktrace $(CORE) -Xlinker -rpath='$$ORIGIN/../../..'
$(DRIVER_PROGRAM): private CUDA_LIBRARIES = -L$(CUDA_HOME)/lib64/stubs -lcuda

test-gpu-programs: $(DRIVER_PROGRAM).cubin

$(DRIVER_PROGRAM).cubin: tests/gpu/programs/driver_api.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -cubin -o $@ $<
