# The tests in tests/gpu, which need a GPU, and the CUDA programs of tests/gpu/programs that they run.

GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter tests/gpu/%,$(TEST_SOURCES)))
# These spend their time on the host and time nothing finely, so they share the GPU. Only one of them
# may use the samplers, and test_python does.
SHARING_TESTS := $(patsubst %,$(BUILD)/tests/gpu/test_%,counts cupy extension frameworks hosts iket launches memory \
	operators program python ranks resources triton)
GPU_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard tests/gpu/programs/*.cu))

.PHONY: test-gpu test-gpu-programs

test-gpu:
	@scripts/packages install build test
	@$(MAKE) --no-print-directory $(JOBS) test-gpu-programs
	@KTRACE_BUILD=$(BUILD) CUDA_HOME=$(CUDA_HOME) scripts/run-tests $(filter-out $(SHARING_TESTS),$(GPU_TESTS)) \
		--together $(SHARING_TESTS)

test-gpu-programs: all $(GPU_TESTS) $(GPU_PROGRAMS) $(EXAMPLES)

# GPU test programs that are built in other ways than the plain one.

PROGRAMS := $(BUILD)/tests/gpu/programs
VARIANTS := $(addprefix $(PROGRAMS)/,units-rdc units-debug launches-shared launches-per-thread counts-plain times-clock32)

test-gpu-programs: $(VARIANTS)

$(PROGRAMS)/times $(PROGRAMS)/times-clock32: CUDA_LIBRARIES = -lcublas
$(PROGRAMS)/times-clock32: CUDA_FLAGS = -DKTRACE_CLOCK32
$(PROGRAMS)/units-rdc: CUDA_FLAGS = -rdc=true
$(PROGRAMS)/units-debug: CUDA_FLAGS = -G
$(PROGRAMS)/launches-shared: CUDA_FLAGS = --cudart=shared -Xlinker -rpath=$(CUDA_HOME)/lib64
$(PROGRAMS)/launches-per-thread: CUDA_FLAGS = --default-stream=per-thread

$(addprefix $(PROGRAMS)/,units units-rdc units-debug): tests/gpu/programs/units.cu $(wildcard capture/include/*)
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -DSECOND_UNIT -c -o $@-second.o $<
	$(CUDA_COMPILE) -DKTRACE -o $@ $< $@-second.o

$(addprefix $(PROGRAMS)/,launches-shared launches-per-thread): tests/gpu/programs/launches.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -o $@ $<

$(PROGRAMS)/times-clock32: tests/gpu/programs/times.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -o $@ $< $(CUDA_LIBRARIES)

# The programs of the handover's tests are also built with markers, and bare for --auto.

test-gpu-programs: $(addprefix $(PROGRAMS)/,handover-markers handover-plain counts-markers hangs-markers hangs-plain \
	hangs-bare)

$(PROGRAMS)/hangs-bare: tests/gpu/programs/hangs.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DBARE_SPIN=true -o $@ $<

$(addprefix $(PROGRAMS)/,handover handover-markers handover-plain): CUDA_LIBRARIES = -L$(CUDA_HOME)/lib64/stubs -lcuda
$(PROGRAMS)/nested: CUDA_FLAGS = -rdc=true
$(PROGRAMS)/triple: CUDA_LIBRARIES = -L$(CUDA_HOME)/lib64/stubs -lcuda

# The pipelines are traced in all three ways, and need Hopper's instructions.

PIPELINES := $(addprefix $(PROGRAMS)/,pipelines pipelines-markers pipelines-plain)
test-gpu-programs: $(PIPELINES)
$(PIPELINES): CUDA_TARGET = $(HOPPER_TARGET)

# What the tests of the launcher run.

HOST_PROGRAM := $(BUILD)/tests/gpu/programs/host
DRIVER_PROGRAM := $(BUILD)/tests/gpu/programs/driver_api

$(HOST_PROGRAM): $(BUILD)/libktrace.so $(CORE)
$(HOST_PROGRAM): private CUDA_LIBRARIES = -L$(BUILD) -lktrace $(CORE) $(filter -l% -L%,$(LIBRARIES)) -Xlinker -rpath='$$ORIGIN/../../..'
$(DRIVER_PROGRAM): private CUDA_LIBRARIES = -L$(CUDA_HOME)/lib64/stubs -lcuda

test-gpu-programs: $(DRIVER_PROGRAM).cubin

$(DRIVER_PROGRAM).cubin: tests/gpu/programs/driver_api.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DKTRACE -cubin -o $@ $<

# The programs that test --auto. None of them has annotations.

test-gpu-programs: $(addprefix $(PROGRAMS)/,without-ptx digest-tiled_gemm digest-reduction digest-hopper_gemm)

$(PROGRAMS)/digest-hopper_gemm: CUDA_TARGET = $(HOPPER_TARGET)
$(PROGRAMS)/without-ptx: CUDA_TARGET = -gencode=arch=compute_$(CUDA_ARCH),code=sm_$(CUDA_ARCH)

$(PROGRAMS)/digest-%: kernels/examples/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -include tests/gpu/programs/digest.cuh -o $@ $<

# Line information would bring the PTX along.
$(PROGRAMS)/without-ptx: kernels/examples/reduction.cu
	@mkdir -p $(@D)
	$(filter-out -lineinfo,$(CUDA_COMPILE)) -o $@ $<

# The patcher's program has no PTX. In a large module, its kernels are patched one by one.

test-gpu-programs: $(PROGRAMS)/patched-apart

$(PROGRAMS)/patched $(PROGRAMS)/patched-apart: CUDA_TARGET = -gencode=arch=compute_90,code=sm_90
$(PROGRAMS)/patched-apart: CUDA_FLAGS = -DLARGE

$(PROGRAMS)/patched $(PROGRAMS)/patched-apart: tests/gpu/programs/patched.cu
	@mkdir -p $(@D)
	$(filter-out -lineinfo,$(CUDA_COMPILE)) -o $@ $<

# Its capture is compared with what ptxas said as it was built.
$(BUILD)/tests/gpu/programs/resources: CUDA_LIBRARIES = -Xptxas -v 2>$@.ptxas.log || { cat $@.ptxas.log; false; }

# The kernels whose accesses are counted have no annotations, nor have those that are sampled.
test-gpu-programs: $(PROGRAMS)/accesses-plain $(PROGRAMS)/sampled-plain
