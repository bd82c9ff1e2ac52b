# The programs that test and time --auto. None of them has annotations.

AUTO_PROGRAMS := $(BUILD)/tests/gpu/programs
AUTO_GEMM := $(BUILD)/tests/bench/auto_gemm

test-gpu-programs: $(addprefix $(AUTO_PROGRAMS)/,without-ptx digest-tiled_gemm digest-reduction digest-hopper_gemm)
bench-gpu-programs: $(AUTO_GEMM)

$(AUTO_PROGRAMS)/digest-hopper_gemm $(AUTO_GEMM): CUDA_TARGET = $(HOPPER_TARGET)
$(AUTO_PROGRAMS)/without-ptx: CUDA_TARGET = -gencode=arch=compute_$(CUDA_ARCH),code=sm_$(CUDA_ARCH)

$(AUTO_PROGRAMS)/digest-%: kernels/examples/%.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -include tests/gpu/programs/digest.cuh -o $@ $<

$(AUTO_PROGRAMS)/without-ptx: kernels/examples/reduction.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -o $@ $<

$(AUTO_GEMM): tests/bench/auto_gemm.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DTRACED_COPY -c -o $@-traced.o $<
	$(CUDA_COMPILE) -o $@ $< $@-traced.o

# Without a GPU: the mock driver learns to load modules, and Triton compiles.
TEST_PACKAGES += python3-pip

.PHONY: triton-for-tests bench-pass
test-programs: $(if $(HAVE_CUDA),triton-for-tests)
triton-for-tests:
	@scripts/triton-for-tests install

ifneq ($(HAVE_CUDA),)
mock-programs: $(BUILD)/mock/loader
bench-parts: bench-pass
endif

$(BUILD)/mock/libcuda.so.1: $(call objects,tests/mock/loads.c formats/cubin/image.c)

$(BUILD)/mock/loader: $(call objects,tests/mock/loader.c) $(BUILD)/mock/libcuda.so.1 $(CORE)
	@$(LINK) -o $@ $^ -Wl,-rpath,'$$ORIGIN' $(LIBRARIES)

bench-pass: all
	@mkdir -p $(BUILD)/tests/bench
	$(NVCC) -std=c++17 -lineinfo -Icapture/include -arch=sm_90a -ptx -o $(BUILD)/tests/bench/hopper_gemm.ptx kernels/examples/hopper_gemm.cu
	python3 tests/bench/pass_time.py $(BUILD)/ktrace $(CUDA_HOME)/bin/ptxas $(BUILD)/tests/bench/hopper_gemm.ptx
