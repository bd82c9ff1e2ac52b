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

# A mock driver, under which the real agent runs without a GPU; and all three under ThreadSanitizer,
# which cannot share a program with another sanitizer.
MOCK := $(BUILD)/mock
MOCK_DRIVER := tests/mock/driver.c tests/mock/unsupported.c
RACING := $(BUILD)/mock-tsan
racing = $(patsubst %.c,$(RACING)/objects/%.o,$(1))

ifneq ($(HAVE_CUDA),)
mock-programs: $(MOCK)/program $(if $(findstring -fsanitize,$(CFLAGS)),,$(RACING)/program $(RACING)/libktrace-agent.so)
endif

.PHONY: mock-programs
test-programs: mock-programs

$(RACING)/%: private SANITIZER = -fsanitize=thread
$(RACING)/objects/tests/%.o: WARNINGS += -Wno-unused-parameter

$(RACING)/objects/%.o: %.c
	@mkdir -p $(@D)
	@$(COMPILE) $(SANITIZER) -c -o $@ $<

$(MOCK)/libcuda.so.1: $(call objects,$(MOCK_DRIVER))
$(RACING)/libcuda.so.1: $(call racing,$(MOCK_DRIVER))
$(MOCK)/libcuda.so.1 $(RACING)/libcuda.so.1:
	@mkdir -p $(@D)
	@$(LINK) $(SANITIZER) -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $^

$(MOCK)/program: $(call objects,tests/mock/program.c) $(MOCK)/libcuda.so.1 $(BUILD)/libktrace.so
$(RACING)/program: $(call racing,tests/mock/program.c library/brackets.c) $(RACING)/libcuda.so.1 $(BUILD)/libktrace.so
$(RACING)/program: $(call objects,library/sized.c base/error.c)
$(MOCK)/program $(RACING)/program:
	@$(LINK) $(SANITIZER) -o $@ $^ -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..' -ldl -lpthread

$(RACING)/libktrace-agent.so: $(call racing,$(call sources,capture/agent)) $(CORE) $(BUILD)/link-only/libktrace-driver.so
	@$(LINK) $(SANITIZER) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete -o $@ \
		$(filter-out %.so,$^) $(LIBRARIES) -Wl,--no-as-needed $(filter %.so,$^)

mock-programs: $(MOCK)/libprofiler.so

$(MOCK)/libprofiler.so: tests/mock/cupti_user.c
	@mkdir -p $(@D)
	@$(CC) -fPIC -shared -DCUPTI -o $(@D)/libcupti-renamed.so $<
	@$(CC) -fPIC -shared -o $@ $< -L$(@D) -lcupti-renamed -Wl,-rpath,'$$ORIGIN'
