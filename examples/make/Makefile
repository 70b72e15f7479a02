# From source, through trace and profile, to a BOLT-optimised AArch64 binary. See README.md.
SOURCE ?= ../router.cc
TRACEGEN ?= ../../bazel-bin/tests/tracegen/tracegen
CXX = clang++-22 --target=aarch64-linux-gnu
CXXFLAGS = -O2
LDFLAGS = -fuse-ld=lld -nostdlib++ -Wl,--emit-relocs
# etmprof needs all of it, since the flags depend on the target, on LTO and on the linker.
COMMAND = $(CXX) $(CXXFLAGS) $(LDFLAGS)

.DELETE_ON_ERROR:
.SECONDARY:

build/router-bolted: build/router-optimized build/router-optimized.preagg
	perf2bolt-22 $< --pa -p $<.preagg -o $<.fdata
	llvm-bolt-22 $< -data $<.fdata -o $@ -reorder-blocks=ext-tsp -reorder-functions=cdsort \
	  -split-functions -update-debug-sections

# Through a file, since $(shell) would hide a failure.
build/router-optimized: $(SOURCE) build/router.afdo
	etmprof flags build/router.afdo --compiler '$(COMMAND)' > $@.flags
	$(COMMAND) @$@.flags $< -o $@

build/router: $(SOURCE)
	mkdir -p build
	etmprof flags --compiler '$(COMMAND)' > $@.flags
	$(COMMAND) @$@.flags $< -o $@

build/%.afdo: build/%.data
	etmprof profile $< --for build/$* -o $@

build/%.preagg: build/%.data
	etmprof profile $< --for build/$* --format bolt -o $@

# Simulated. On an Arm machine with trace: etmprof record -o $@ -- $< 1
build/%.data: build/%
	$(TRACEGEN) capture -o $<.flow -- $< 1
	$(TRACEGEN) encode -o $< $<.flow
