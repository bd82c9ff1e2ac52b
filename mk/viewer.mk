# The viewer's benchmark, and its picture in the manual.

.PHONY: bench-viewer

bench-parts: bench-viewer

bench-viewer: all $(BUILD)/tests/bench/synthetic_trace $(BUILD)/tests/bench/frames
	python3 -B tests/bench/viewer.py $(BUILD)
