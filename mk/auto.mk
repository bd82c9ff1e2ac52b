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
