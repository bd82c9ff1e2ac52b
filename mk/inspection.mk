# What the tests of `ktrace resources` and `ktrace dump` need.

# Its capture is compared with what ptxas said as it was built.
$(BUILD)/tests/gpu/programs/resources: CUDA_LIBRARIES = -Xptxas -v 2>$@.ptxas.log || { cat $@.ptxas.log; false; }

.PHONY: sass-tools
test-programs: sass-tools
sass-tools:
	@$(if $(HAVE_CUDA),CUDA_HOME=$(CUDA_HOME) scripts/sass-tools)

# This test plays the agent's part around images.c.
$(BUILD)/tests/capture/test_modules: $(call objects,capture/agent/images.c)
$(BUILD)/tests/capture/test_modules: LIBRARIES := $(CORE) $(LIBRARIES)
