# make fuzz         every parser under libFuzzer, for FUZZ_SECONDS each; FUZZ_TARGETS chooses some
# make fuzz-short   a few thousand inputs each, from a fixed seed

FUZZ_SECONDS ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_OBJECTS := $(call objects,tests/fuzz/targets.c tests/fuzz/traces.c)

.PHONY: fuzz fuzz-short fuzzer

fuzz: fuzzer
	@tests/fuzz/run $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-short: fuzzer
	@tests/fuzz/run $(FUZZ_BUILD) short $(FUZZ_TARGETS)

fuzzer:
	@scripts/packages install build clang libclang-rt-dev
	@$(MAKE) --no-print-directory $(JOBS) BUILD=$(FUZZ_BUILD) CC=clang \
		CFLAGS="$(SANITIZE_FLAGS) -fsanitize=fuzzer-no-link" $(FUZZ_BUILD)/fuzzer

$(BUILD)/fuzzer: $(call objects,tests/fuzz/fuzzer.c) $(FUZZ_OBJECTS) $(CORE)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/fuzz/test_fixtures: $(call objects,tests/fuzz/test_fixtures.c) $(FUZZ_OBJECTS) $(BUILD)/libtest-support.a $(CORE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka
