# Benchmarks. Those for the GPU need Hopper, for the GEMM.

OVERHEAD := $(BUILD)/tests/bench/overhead

.PHONY: bench-gpu bench-gpu-programs

bench-gpu:
	@scripts/packages install build
	@$(MAKE) --no-print-directory $(JOBS) bench-gpu-programs
	tests/bench/gpu $(BUILD)
	tests/bench/auto $(BUILD)
	tests/bench/tuning $(BUILD)

bench-gpu-programs: all $(OVERHEAD) $(OVERHEAD)-clock32 $(BUILD)/examples/hopper_gemm

$(OVERHEAD) $(OVERHEAD)-%: CUDA_TARGET = $(HOPPER_TARGET)
$(OVERHEAD)-traced.o: CUDA_FLAGS = -DKTRACE
$(OVERHEAD)-clock32.o: CUDA_FLAGS = -DKTRACE -DKTRACE_CLOCK32

$(addprefix $(OVERHEAD)-,plain.o traced.o clock32.o): tests/bench/overhead_kernels.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -c -o $@ $<

$(OVERHEAD): $(OVERHEAD)-traced.o
$(OVERHEAD)-clock32: $(OVERHEAD)-clock32.o
$(OVERHEAD) $(OVERHEAD)-clock32: tests/bench/overhead.cu $(OVERHEAD)-plain.o
	$(CUDA_COMPILE) -o $@ $(filter %/overhead.cu %.o,$^) -lcublas
