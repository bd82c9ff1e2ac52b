# The files that KT_EMBED builds into the HTML export.
$(call objects,formats/html/html.c): $(wildcard formats/html/*.html formats/html/*.css formats/html/*.js)
