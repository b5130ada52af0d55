# Shortcuts around CMake. On Debian and Ubuntu, each installs the packages that it lacks.
#
#   make demo      build, and run an example on the best device
#   make test      build, and run the tests on each device
#   make bench     build, and run the benchmarks, with the peers that PYTHON has;
#                  COMPARE picks among the whole programs, as in COMPARE="full dot"
#   make lint      check format and run the linters
#   make package   make a tarball and Debian packages in the build folder
#   make install   install under PREFIX

BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
CTEST_FLAGS ?=
PYTHON ?= python3
COMPARE ?=
JOBS ?= $(shell nproc)

CORE_PACKAGES = g++ cmake ninja-build pkg-config libxxhash-dev libcmocka-dev
PACKAGES = $(CORE_PACKAGES) locales gdb libpng-dev
PACKAGES += libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri libdlpack-dev python3-numpy
PACKAGES += clang git dpkg-dev file
PACKAGES += libopenmpi-dev openmpi-bin
LINT_PACKAGES = git clang-format clang-tidy libomp-dev python3-venv shellcheck
# Only some shells expand the tilde in PREFIX=~/.local.
FULL_PREFIX = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
BENCHMARKS = $(basename $(wildcard bench/*.c))

.PHONY: all configure demo test bench lint package install clean

# Only the tests and the optional parts need the rest.
demo install: PACKAGES = $(CORE_PACKAGES)
package: PACKAGES = $(CORE_PACKAGES) dpkg-dev file

all: configure
	cmake --build "$(BUILD)" -j $(JOBS)

configure:
	@.ci/packages $(PACKAGES)
	cmake -S . -B "$(BUILD)" $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(CMAKE_FLAGS)

demo: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target example_demo kiln_command
	"$(BUILD)/kiln" devices
	"$(BUILD)/examples/demo"

test: all
	ctest --test-dir "$(BUILD)" -j $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)
	@grep -h '^\[ *SKIPPED *\].*test(s) on' "$(BUILD)/Testing/Temporary/LastTest.log" | \
		sed 's/.*test(s) on/Skipped on/' | sort -u
	@awk '/^[0-9]+\/[0-9]+ Test: / { test = $$3 } /^ [0-9]+ SKIPPED TEST/ { print "Skipped in " test ": " $$1 }' \
		"$(BUILD)/Testing/Temporary/LastTest.log"

bench: all
	@command -v $(PYTHON) >/dev/null || .ci/packages python3
	cmake --build "$(BUILD)" --target bench_references
	for benchmark in $(BENCHMARKS); do "$(BUILD)/$$benchmark" || exit; done
	cmake --build "$(BUILD)" --target bench_mpi
	$(PYTHON) bench/programs/compare.py "$(BUILD)/bench/programs" --out "$(BUILD)/bench" $(COMPARE)

lint: all
	@.ci/packages $(LINT_PACKAGES)
	.ci/lint "$(BUILD)"

package: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target kiln_installed
	cpack --config "$(BUILD)/CPackConfig.cmake" -B "$(BUILD)"

install: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target kiln_installed
	cmake --install "$(BUILD)" --prefix "$(FULL_PREFIX)"
	$(if $(filter /usr /usr/local,$(abspath $(DESTDIR)$(FULL_PREFIX))),-ldconfig)

clean:
	cmake --build "$(BUILD)" --target clean
