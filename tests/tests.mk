# make test            run the tests; PYTEST_ARGS='-k dlopen' picks some
# make test-sanitized  the same tests, on a build with AddressSanitizer and UBSan
# make lint            formatting, static analysis, and a build that allows no warning

SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FORMATTED = $(shell find include mem topology src tests examples bench -name '*.[ch]' -o -name '*.cpp')
LINTERS := lint-format lint-tidy lint-python lint-js lint-warnings

.PHONY: test test-sanitized test-programs test-programs-sanitized lint $(LINTERS)
test-programs: $(BUILD)/memprof $(BUILD)/tests/memprof-simulated $(if $(findstring sanitize,$(CFLAGS)),,all)
test: test-programs
	@MEMPROF=$(abspath $(BUILD)/memprof) $(PYTHON) -m pytest -q -rfEs -p no:cacheprovider \
		--numprocesses auto --maxprocesses 4 tests $(PYTEST_ARGS)

$(BUILD)/tests/memprof-simulated: $(BUILD)/tests/support/simulated_kernel.o \
		$(filter-out %/perf/kernel.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(BUILD)/tests/support/simulated_kernel.d

# Linked statically, the sanitizers start in two thirds of the time.
SANITIZED := BUILD=build/sanitized CC=gcc CFLAGS='$(SANITIZE)' LDFLAGS='-static-libasan -static-libubsan'
test-sanitized:
	@$(MAKE) --no-print-directory test $(SANITIZED)

test-programs-sanitized:
	@$(MAKE) --no-print-directory test-programs $(SANITIZED)

lint: $(LINTERS)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

# The analyser gives up on a function after this many steps. Its own 225000 take six minutes.
TIDY_STEPS ?= 2000
lint-tidy: $(patsubst %,tidy/%,$(filter %.c %.cpp,$(FORMATTED)))

tidy/%.c: %.c
	@clang-tidy --quiet $< -- $(COMPILE) -Itests/workloads -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS)

tidy/%.cpp: %.cpp
	@clang-tidy --quiet '--checks=-clang-analyzer-*' $< -- -std=c++20 -Iinclude -fno-caret-diagnostics

lint-python:
	@flake8 tests bench
	@MYPYPATH=tests/workloads mypy --cache-dir build/mypy bench

# The page's files are one script. Only Debian's own node knows where Debian keeps its modules.
lint-js:
	@cat $(patsubst %,src/output/page/%.js,widgets findings sections) | \
		NODE_PATH=/usr/share/nodejs eslint --format unix --stdin --stdin-filename page.js

lint-warnings:
	@$(MAKE) --no-print-directory -s all BUILD=build/strict CFLAGS='-O2 -Werror'

include tests/fuzz/fuzz.mk
include tests/emulated/numa.mk
include tests/emulated/arm64.mk
