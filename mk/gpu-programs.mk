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
