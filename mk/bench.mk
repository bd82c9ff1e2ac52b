# The benchmarks that need no GPU. Each is a prerequisite of bench-parts.

.PHONY: bench bench-parts bench-stats

# One at a time, so that they do not time each other.
bench:
	@scripts/packages install build test
	@$(MAKE) --no-print-directory $(JOBS) all
	@$(MAKE) --no-print-directory -j1 bench-parts

bench-parts: bench-stats

bench-stats: all $(BUILD)/tests/bench/synthetic_trace
	@scripts/packages install nodejs python3-pip
	@scripts/perfetto-for-tests install
	python3 tests/bench/stats.py $(BUILD)

# Every command on traces of one and of ten times the size.

.PHONY: bench-growth
bench-parts: bench-growth
bench-growth: $(BUILD)/ktrace $(BUILD)/tests/bench/growing_trace
	@scripts/packages install python3 valgrind
	python3 -B tests/bench/growth.py $(BUILD)

# From spool to bundle, on synthetic spools.

.PHONY: bench-packing
bench-parts: bench-packing
bench-packing: $(BUILD)/tests/bench/packing
	@work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && $< "$$work"

# Edges and the critical path.

.PHONY: bench-edges
bench-parts: bench-edges
bench-edges: $(BUILD)/tests/bench/edges
	$< kernels/recorded/hopper_gemm_edges

# The import of a 500 MB file, and the exports. It takes 3 GB of memory, for Python.

.PHONY: bench-formats

bench-parts: bench-formats

bench-formats: $(BUILD)/ktrace
	python3 tests/bench/formats.py $(BUILD)/ktrace

.PHONY: bench-html
bench-parts: bench-html
bench-html: $(BUILD)/ktrace
	@scripts/packages install chromium python3
	@python3 -B tests/html/bench.py $<

# The viewer's benchmark, and its picture in the manual.

.PHONY: bench-viewer viewer-picture

bench-parts: bench-viewer

bench-viewer: all $(BUILD)/tests/bench/synthetic_trace $(BUILD)/tests/bench/synthetic_edges \
	$(BUILD)/tests/bench/growing_trace $(BUILD)/tests/bench/frames
	python3 -B tests/bench/viewer.py $(BUILD)

viewer-picture: all
	LC_ALL=C.UTF-8 $(BUILD)/ktrace view kernels/recorded/hopper_gemm_edges --dump 118x24 --colors 256 \
		--keys '2/tma_issue hopper_gemm.cuh:48<Enter>0wwwA' | scripts/screenshot >docs/viewer.svg
	LC_ALL=C.UTF-8 $(BUILD)/ktrace view kernels/recorded/hopper_gemm_edges --dump 118x26 --colors 256 \
		--keys '2/tma_issue hopper_gemm.cuh:48<Enter>0wwwE' | scripts/screenshot >docs/edges.svg
	LC_ALL=C.UTF-8 $(BUILD)/ktrace view kernels/recorded/hopper_gemm_edges --dump 118x24 --colors 256 \
		--keys 'Pwj..' | scripts/screenshot >docs/pipeline.svg
	LC_ALL=C.UTF-8 $(BUILD)/ktrace view tests/analyze/why/fixtures/causes.ktrace --dump 118x32 --colors 256 \
		--keys 'Wj' | scripts/screenshot >docs/why.svg

# The time that the PTX pass takes.
.PHONY: bench-pass
bench-parts: $(if $(HAVE_CUDA),bench-pass)
bench-pass: all
	@mkdir -p $(BUILD)/tests/bench
	$(NVCC) -std=c++17 -lineinfo -Icapture/include -arch=sm_90a -ptx -o $(BUILD)/tests/bench/hopper_gemm.ptx kernels/examples/hopper_gemm.cu
	python3 tests/bench/pass_time.py $(BUILD)/ktrace $(CUDA_HOME)/bin/ptxas $(BUILD)/tests/bench/hopper_gemm.ptx

# The benchmarks for the GPU. They need Hopper, for the GEMM.

OVERHEAD := $(BUILD)/tests/bench/overhead

.PHONY: bench-gpu bench-annotations bench-auto bench-gpu-programs

bench-gpu:
	@scripts/packages install build
	@$(MAKE) --no-print-directory $(JOBS) bench-gpu-programs
	@$(MAKE) --no-print-directory -j1 --keep-going bench-annotations bench-auto bench-tuning

bench-annotations: bench-gpu-programs
	tests/bench/gpu $(BUILD)

bench-auto: bench-gpu-programs
	tests/bench/auto $(BUILD)

# Only builds. The scripts above then run from $(BUILD), on any machine with such a GPU.
bench-gpu-programs: all $(OVERHEAD) $(OVERHEAD)-clock32 $(OVERHEAD)-markers $(BUILD)/examples/hopper_gemm

$(OVERHEAD) $(OVERHEAD)-%: CUDA_TARGET = $(HOPPER_TARGET)
$(OVERHEAD)-traced.o: CUDA_FLAGS = -DKTRACE
$(OVERHEAD)-clock32.o: CUDA_FLAGS = -DKTRACE -DKTRACE_CLOCK32
$(OVERHEAD)-markers.o: CUDA_FLAGS = -DKTRACE_MARKERS

$(addprefix $(OVERHEAD)-,plain.o traced.o clock32.o markers.o): tests/bench/overhead_kernels.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -c -o $@ $<

$(OVERHEAD)-main.o: tests/bench/overhead.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -c -o $@ $<

$(OVERHEAD): $(OVERHEAD)-traced.o
$(OVERHEAD)-clock32: $(OVERHEAD)-clock32.o
$(OVERHEAD)-markers: $(OVERHEAD)-markers.o
$(OVERHEAD) $(OVERHEAD)-clock32 $(OVERHEAD)-markers: $(OVERHEAD)-main.o $(OVERHEAD)-plain.o
	$(NVCC) $(CUDA_TARGET) -o $@ $(filter %.o,$^) -lcublas

# What times --auto. It has no annotations.
AUTO_GEMM := $(BUILD)/tests/bench/auto_gemm

bench-gpu-programs: $(AUTO_GEMM)

$(AUTO_GEMM): CUDA_TARGET = $(HOPPER_TARGET)
$(AUTO_GEMM): tests/bench/auto_gemm.cu
	@mkdir -p $(@D)
	$(CUDA_COMPILE) -DTRACED_COPY -c -o $@-traced.o $<
	$(CUDA_COMPILE) -o $@ $< $@-traced.o

.PHONY: bench-tuning

bench-tuning: all
	tests/bench/tuning $(BUILD)

# It needs PyTorch, Nsight Compute, and permission for the GPU's counters.
.PHONY: bench-ncu
bench-ncu: all
	python3 -B tests/bench/against_ncu.py $(BUILD)/ktrace
