# Each test_*.c under tests/ is a cmocka program, run from the top of the tree. This file builds and
# runs those that need no GPU.

TEST_SOURCES := $(sort $(shell find tests -name 'test_*.c'))
HAVE_PM_SAMPLING := $(wildcard $(CUDA_HOME)/include/cupti_pmsampling.h $(CUPTI_HEADERS)/cupti_pmsampling.h)
LEFT_OUT_TESTS := tests/gpu/% $(if $(HAVE_CUDA),,tests/capture/test_jit_options.c)
LEFT_OUT_TESTS += $(if $(HAVE_PM_SAMPLING),,tests/capture/test_metrics.c)
CPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT_TESTS),$(TEST_SOURCES)))
TEST_SUPPORT := $(BUILD)/libtest-support.a

.PHONY: test test-programs

# Packages come first and in a make of their own, since the flags of this one were read without them.
test:
	@scripts/packages install build test $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) test-programs
	@KTRACE_BUILD=$(BUILD) CUDA_HOME=$(CUDA_HOME) scripts/run-tests $(CPU_TESTS)

test-programs: all $(CPU_TESTS)

$(TEST_SUPPORT): $(call objects,$(call sources,tests/support))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(TEST_SUPPORT) $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka

# cmocka hands every test a state that none of ours uses.
$(BUILD)/objects/tests/%.o $(BUILD)/tidy/tests/%.ok: WARNINGS += -Wno-unused-parameter

$(BUILD)/tests/library/%: $(BUILD)/objects/tests/library/%.o $(BUILD)/libtest-support.a $(CORE) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ -Wl,-rpath,'$$ORIGIN/../..' $(LIBRARIES) -lcmocka

# The tests of the HTML export run it in a browser.
TEST_PACKAGES += chromium

# Those of the Perfetto export load it into Perfetto's trace processor.
TEST_PACKAGES += nodejs python3-pip

.PHONY: perfetto-for-tests
test-programs: perfetto-for-tests
perfetto-for-tests:
	@scripts/perfetto-for-tests install

# A mock driver, under which the real agent runs without a GPU; and all three under ThreadSanitizer,
# which cannot share a program with another sanitizer.
MOCK := $(BUILD)/mock
MOCK_DRIVER := $(patsubst %,tests/mock/%.c,compiler driver graphs kernel memory modules release1_kernel runs streams twins unsupported) \
	formats/cubin/image.c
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
	@$(LINK) $(SANITIZER) -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $^ -lpthread

$(MOCK)/program: $(call objects,tests/mock/program.c) $(MOCK)/libcuda.so.1 $(BUILD)/libktrace.so
$(RACING)/program: $(call racing,tests/mock/program.c library/recording.c) $(RACING)/libcuda.so.1 $(BUILD)/libktrace.so
$(RACING)/program: $(call objects,library/options.c base/error.c)
$(MOCK)/program $(RACING)/program:
	@$(LINK) $(SANITIZER) -o $@ $^ -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..' -ldl -lpthread

$(RACING)/libktrace-agent.so: $(call racing,$(AGENT_SOURCES)) $(CORE) $(BUILD)/link-only/libktrace-driver.so
	@$(LINK) $(SANITIZER) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete -o $@ \
		$(filter-out %.so,$^) $(LIBRARIES) -Wl,--no-as-needed $(filter %.so,$^)

mock-programs: $(MOCK)/libprofiler.so $(MOCK)/libfaults.so

# It is preloaded into shells too, so it takes no sanitizer. Fortified headers would define open.
$(MOCK)/libfaults.so: tests/mock/faults.c tests/mock/faults.h capture/spool/spool.h
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) -U_FORTIFY_SOURCE -fPIC -shared -o $@ $< -ldl

$(MOCK)/libprofiler.so: tests/mock/cupti_user.c
	@mkdir -p $(@D)
	@$(CC) -fPIC -shared -DCUPTI -o $(@D)/libcupti-renamed.so $<
	@$(CC) -fPIC -shared -o $@ $< -L$(@D) -lcupti-renamed -Wl,-rpath,'$$ORIGIN'

# A mock CUPTI, in a folder of its own so that other tests meet the real one.
ifneq ($(HAVE_PM_SAMPLING),)
mock-programs: $(MOCK)/cupti/libcupti.so.13
endif

$(MOCK)/cupti/libcupti.so.13: $(call objects,$(call sources,tests/mock/cupti))
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $^

# For --auto, a program loads modules into the mock driver, and Triton compiles.
TEST_PACKAGES += python3-pip

.PHONY: triton-for-tests
test-programs: $(if $(HAVE_CUDA),triton-for-tests)
triton-for-tests:
	@scripts/triton-for-tests install

ifneq ($(HAVE_CUDA),)
mock-programs: $(BUILD)/mock/loader
endif

$(BUILD)/mock/loader: $(call objects,tests/mock/loader.c) $(BUILD)/mock/libcuda.so.1 $(CORE)
	@$(LINK) -o $@ $^ -Wl,-rpath,'$$ORIGIN' $(LIBRARIES)

# The mock driver on which the harness runs kernels.
HARNESS_MOCK := $(BUILD)/tests/harness/mock/libcuda.so.1

test-programs: $(if $(HAVE_CUDA),$(HARNESS_MOCK))

$(HARNESS_MOCK): $(call objects,tests/harness/mock/driver.c tests/mock/unsupported.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) -o $@ $^

# A ktrace whose `tune --trace` finds recorded captures. It stands beside the worker, as ktrace does.
test-programs: $(if $(HAVE_CUDA),$(BUILD)/ktrace-mock-tracing)

$(BUILD)/ktrace-mock-tracing: $(call objects,tests/harness/mock/tracing.c $(call sources,cli)) $(CORE)
	@$(LINK) -o $@ $^ $(LIBRARIES)

# What the tests of `ktrace resources` and `ktrace dump` need.

.PHONY: sass-tools
test-programs: sass-tools
sass-tools:
	@$(if $(HAVE_CUDA),CUDA_HOME=$(CUDA_HOME) scripts/sass-tools)

# This test plays the agent's part around images.c.
$(BUILD)/tests/capture/test_modules: $(call objects,capture/agent/images.c)
$(BUILD)/tests/capture/test_modules: LIBRARIES := $(CORE) $(LIBRARIES)

# These test one file of the agent each.
$(BUILD)/tests/capture/test_heap: $(call objects,capture/agent/warps/heap.c)
$(BUILD)/tests/capture/test_shape: $(call objects,capture/agent/warps/shape.c)
$(BUILD)/tests/capture/test_sizing: $(call objects,capture/agent/warps/sizing.c)
$(BUILD)/tests/capture/test_timings: $(call objects,capture/agent/warps/timings.c)
$(BUILD)/tests/capture/test_jit_options: $(call objects,capture/agent/jit_options.c)
$(BUILD)/tests/capture/test_plan: $(call objects,capture/agent/sampling/plan.c)
$(BUILD)/tests/capture/test_metrics: $(call objects,capture/agent/sampling/metrics.c)
$(addprefix $(BUILD)/tests/capture/test_,heap shape sizing timings jit_options plan metrics): LIBRARIES := $(CORE) $(LIBRARIES)

# test_packing runs this on more threads than the machine may have, and under ThreadSanitizer.
$(BUILD)/tests/capture/test_packing: | $(BUILD)/tests/capture/pack_spool $(if $(findstring -fsanitize,$(CFLAGS)),,$(RACING)/pack_spool)

$(BUILD)/tests/formats/test_damaged_parts: | $(BUILD)/tests/capture/pack_spool

PACKING := tests/capture/pack_spool.c base/pool.c base/array.c base/buffer.c base/map.c \
	$(call sources,capture/spool formats/bundle)

$(call racing,$(PACKING)): | $(GENERATED)

$(RACING)/pack_spool: $(call racing,$(PACKING)) $(CORE)
	@$(LINK) $(SANITIZER) -o $@ $^ $(LIBRARIES)
