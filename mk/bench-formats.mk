# The import of a 500 MB file, and the exports. It takes 3 GB of memory, for Python.

.PHONY: bench-parts bench-formats

bench-parts: bench-formats

bench-formats: $(BUILD)/ktrace
	python3 tests/bench/formats.py $(BUILD)/ktrace
