# The agent carries the driver's name, and finds the real one under another, beside itself.

AGENT := $(BUILD)/libktrace-agent.so

ifneq ($(HAVE_CUDA),)
all: $(AGENT)
else
all: say-no-toolkit
endif

.PHONY: say-no-toolkit
say-no-toolkit:
	@echo "No CUDA toolkit found (set CUDA_HOME): ktrace will read traces, but not capture them."

$(BUILD)/link-only/libktrace-driver.so:
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,$(@F) -o $@ -x c /dev/null

$(AGENT): $(call objects,$(call sources,capture/agent)) $(CORE) $(BUILD)/link-only/libktrace-driver.so
	@echo "LINK $@"
	@$(LINK) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,defs,-z,nodelete,-rpath,'$$ORIGIN' -o $@ \
		$(filter-out %.so,$^) $(DEMANGLER) -lzstd -ldl -lpthread -Wl,--no-as-needed $(filter %.so,$^)
