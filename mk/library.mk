# libktrace, and a pkg-config file with which it can be used from the build tree.

VERSION := $(shell sed -n 's/.*KT_VERSION "\(.*\)"/\1/p' base/version.h)
LIBRARY := $(BUILD)/libktrace.so
SONAME := libktrace.so.0
LIBRARY_OBJECTS := $(call objects,$(call sources,library))

escape_spaces = $(subst $() ,\ ,$(1))
# $(call pkg_config,INCLUDE DIRECTORY,LIBRARY DIRECTORY,FURTHER FLAGS) prints the file.
pkg_config = printf '%s\n' 'includedir=$(call escape_spaces,$(1))' 'libdir=$(call escape_spaces,$(2))' \
	'' 'Name: ktrace' \
	'Description: Shows what every warp of a CUDA kernel was doing' 'Version: $(VERSION)' \
	'Cflags: -I$${includedir}' 'Libs: -L$${libdir} $(3)-lktrace'
# nvcc knows no -Wl.
RPATH_FLAG := -Xlinker -rpath=$${libdir} # the space is part of it

all: $(LIBRARY) $(BUILD)/ktrace.pc

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) $(CORE)
	@echo "LINK $@"
	@$(LINK) -shared -Wl,-soname,$(SONAME),-z,defs -o $@ $^ $(LIBRARIES)

$(LIBRARY): $(BUILD)/$(SONAME)
	@ln -sf $(SONAME) $@

$(BUILD)/ktrace.pc: base/version.h mk/library.mk
	@mkdir -p $(@D)
	@$(call pkg_config,$(abspath capture/include),$(abspath $(BUILD)),$(RPATH_FLAG)) >$@

$(BUILD)/tests/library/%: $(BUILD)/objects/tests/library/%.o $(BUILD)/libtest-support.a $(CORE) $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ -Wl,-rpath,'$$ORIGIN/../..' $(LIBRARIES) -lcmocka
