# make            the program, and with the CUDA toolkit also the agent; installs nothing
# make demo       capture an example and open it       (this and the next four install missing packages)
# make test       the tests that need no GPU
# make test-gpu   the tests on a GPU
# make lint       the formatter and the linters
# make bench-gpu  the GPU figures of docs/performance.md
# make bench      its other figures
# make install    see docs/install.md

BUILD ?= build
CFLAGS ?= -O2 -g
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(firstword $(shell command -v nvcc) /usr/local/cuda/bin/nvcc)))
HAVE_CUDA := $(if $(CUDA_HOME),$(wildcard $(CUDA_HOME)/include/cuda.h))

PACKAGES := ncursesw libprotobuf-c libarchive libzstd liblz4 libutf8proc yajl libelf zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef $(if $(WERROR),-Werror)
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -I$(BUILD)/generated $(if $(HAVE_CUDA),-isystem $(CUDA_HOME)/include) \
	$(filter -I% -DNCURSES%,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null)) -DNCURSES_WIDECHAR=1
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -ffunction-sections -MMD -MP $(CPPFLAGS) $(CFLAGS)
# A static library, whose names must not reach a program that loads ours.
DEMANGLER := -liberty -Wl,--exclude-libs,libiberty.a
LIBRARIES := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) $(DEMANGLER) -lm -ldl -lpthread
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed

JOBS := $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))
sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

PROTOCOLS := $(wildcard formats/*/*.proto)
GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(PROTOCOLS))
CORE_SOURCES := $(call sources,base model analyze formats capture/launcher capture/spool capture/patch capture/instrument capture/ptx \
	kernels/spec kernels/harness kernels/tuner kernels/inspect tui) capture/cuda/loader.c
# Some toolkits keep CUPTI's headers apart from the others, and some lack them.
CUPTI_HEADERS := $(CUDA_HOME)/extras/CUPTI/include
HAVE_CUPTI := $(wildcard $(CUDA_HOME)/include/cupti.h $(CUPTI_HEADERS)/cupti.h)
UNUSED_CUPTI := $(patsubst %,capture/agent/timeline/%.c,$(if $(HAVE_CUPTI),without_cupti,cupti recording records))
UNUSED_CUPTI += $(patsubst %,capture/agent/sampling/%.c,$(if $(HAVE_CUPTI),without_cupti,cupti counters counter_reader metrics stalls))
AGENT_SOURCES := $(filter-out $(UNUSED_CUPTI),$(call sources,capture/agent)) capture/cuda/driver.c
LANGUAGE += $(addprefix -isystem ,$(wildcard $(CUPTI_HEADERS)))
CORE := $(BUILD)/libktrace-core.a

.PHONY: all clean check-packages
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/ktrace

check-packages:
	@scripts/packages check build

$(BUILD)/ktrace: $(call objects,$(call sources,cli)) $(CORE)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(CORE): $(call objects,$(CORE_SOURCES)) $(GENERATED:.c=.o)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: %.proto | check-packages
	@mkdir -p $(BUILD)/generated
	protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	@$(COMPILE) -c -o $@ $<

clean:
	rm -rf $(BUILD)

# Each may use the variables of those before it.
include $(patsubst %,mk/%.mk,products cuda tests gpu-tests sanitize bench python lint install)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
