# The benchmarks that need no GPU. Another file adds its own as a prerequisite of bench-parts.

.PHONY: bench bench-parts bench-stats

# One at a time, so that they do not time each other.
bench:
	@scripts/packages install build test
	@$(MAKE) --no-print-directory $(JOBS) all
	@$(MAKE) --no-print-directory -j1 bench-parts

bench-parts: bench-stats

bench-stats: all $(BUILD)/tests/bench/synthetic_trace
	python3 tests/bench/stats.py $(BUILD)
