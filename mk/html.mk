# The files that KT_EMBED builds into the HTML export.
$(call objects,formats/html/html.c): formats/html/page.html formats/html/page.css $(wildcard formats/html/script/*.js)

TEST_PACKAGES += chromium

.PHONY: bench-html
bench-parts: bench-html
bench-html: $(BUILD)/ktrace
	@scripts/packages install chromium python3
	@python3 -B tests/html/bench.py $<
