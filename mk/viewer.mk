# The viewer's benchmark, and its picture in the manual.

.PHONY: bench-viewer viewer-picture

bench-parts: bench-viewer

bench-viewer: all $(BUILD)/tests/bench/synthetic_trace $(BUILD)/tests/bench/frames
	python3 -B tests/bench/viewer.py $(BUILD)

viewer-picture: all
	LC_ALL=C.UTF-8 $(BUILD)/ktrace view kernels/recorded/hopper_gemm --dump 118x28 --colors 256 \
		--keys '2jjjj<Enter>jwwww.' | scripts/screenshot >docs/viewer.svg
