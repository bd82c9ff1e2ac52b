# Benchmarks. Those for the GPU need Hopper, for the GEMM.

OVERHEAD := $(BUILD)/tests/bench/overhead

.PHONY: bench-gpu bench-gpu-programs

bench-gpu:
	@scripts/packages install build
	@$(MAKE) --no-print-directory $(JOBS) bench-gpu-programs
	tests/bench/gpu $(BUILD)
	tests/bench/auto $(BUILD)
	tests/bench/tuning $(BUILD)
	tests/bench/auto $(BUILD)

bench-gpu-programs: all $(OVERHEAD) $(BUILD)/examples/hopper_gemm

$(OVERHEAD) $(OVERHEAD)-%.o: CUDA_TARGET = $(HOPPER_TARGET)

$(OVERHEAD)-plain.o $(OVERHEAD)-traced.o: tests/bench/overhead_kernels.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) $(if $(filter %-traced.o,$@),-DKTRACE) -c -o $@ $<

$(OVERHEAD): tests/bench/overhead.cu $(OVERHEAD)-plain.o $(OVERHEAD)-traced.o
	$(CUDA_COMPILE) -o $@ $< $(filter %.o,$^) -lcublas
