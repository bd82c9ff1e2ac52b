# Some toolkits keep CUPTI's headers apart from the others.
$(call objects,capture/agent/timeline.c): CPPFLAGS += -isystem $(CUDA_HOME)/extras/CUPTI/include
