# Some toolkits keep CUPTI's headers apart from the others.
$(call objects,capture/agent/timeline.c): CPPFLAGS += -isystem $(CUDA_HOME)/extras/CUPTI/include

ifneq ($(HAVE_CUDA),)
all: $(BUILD)/libktrace-cupti-watch.so
endif

$(BUILD)/libktrace-cupti-watch.so: $(call objects,$(call sources,capture/cupti_watch)) $(CORE)
	@echo "LINK $@"
	@$(LINK) -shared -Wl,-Bsymbolic,-z,defs -o $@ $^ -ldl
