# Each test_*.c under tests/ is a cmocka program, run from the top of the tree. Those in tests/gpu need a
# GPU, and run the CUDA programs of tests/gpu/programs.

TEST_SOURCES := $(sort $(shell find tests -name 'test_*.c'))
GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter tests/gpu/%,$(TEST_SOURCES)))
CPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out tests/gpu/%,$(TEST_SOURCES)))
GPU_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard tests/gpu/programs/*.cu))
TEST_SUPPORT := $(BUILD)/libtest-support.a


.PHONY: test test-programs test-gpu test-gpu-programs demo

# Packages come first and in a make of their own, since the flags of this one were read without them.
test:
	@scripts/packages install build test $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) test-programs
	@KTRACE_BUILD=$(BUILD) CUDA_HOME=$(CUDA_HOME) scripts/run-tests $(CPU_TESTS)

test-gpu:
	@scripts/packages install build test
	@$(MAKE) --no-print-directory $(JOBS) test-gpu-programs
	@KTRACE_BUILD=$(BUILD) CUDA_HOME=$(CUDA_HOME) scripts/run-tests $(GPU_TESTS)

demo:
	@scripts/packages install build
	@$(MAKE) --no-print-directory $(JOBS) all
	@MAKE="$(MAKE)" scripts/demo $(BUILD)

test-programs: all $(CPU_TESTS)
test-gpu-programs: all $(GPU_TESTS) $(GPU_PROGRAMS) $(EXAMPLES)

$(TEST_SUPPORT): $(call objects,$(call sources,tests/support))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(TEST_SUPPORT) $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka

# cmocka hands every test a state that none of ours uses.
$(BUILD)/objects/tests/%.o $(BUILD)/tidy/tests/%.ok: WARNINGS += -Wno-unused-parameter
