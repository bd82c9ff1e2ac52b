# make test-sanitize   `make test` under AddressSanitizer and UndefinedBehaviorSanitizer

SANITIZE_FLAGS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test-sanitize

# A report ends a program with a status that no test expects. Programs that are not sanitized
# themselves load the agent and the library, so the sanitizer cannot insist on being loaded first.
test-sanitize: export ASAN_OPTIONS = exitcode=99:allocator_may_return_null=1:verify_asan_link_order=0
test-sanitize: export UBSAN_OPTIONS = exitcode=99:print_stacktrace=1
# The list of leaks is copied because the tests of installation hide the checkout.
test-sanitize:
	@leaks=$$(mktemp) && trap 'rm -f "$$leaks"' EXIT && cp tests/expected-leaks "$$leaks" && \
		LSAN_OPTIONS="suppressions=$$leaks:print_suppressions=0" \
		$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize CFLAGS="$(SANITIZE_FLAGS)" test
