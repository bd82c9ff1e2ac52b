#include "base/encoding.h"
#include "base/json_tree.h"
#include "tests/support/support.h"

#define TEXT "{\"name\": \"größe 等待 😀\"}"

/* The ways to save a text, as filters of its UTF-8. */
static const char *const savings[] = {
    "cat",
    "(printf '\\357\\273\\277'; cat)",
    "(printf '\\377\\376'; iconv -f UTF-8 -t UTF-16LE)",
    "(printf '\\376\\377'; iconv -f UTF-8 -t UTF-16BE)",
};

static const char *save(const char *filter)
{
    write_file(scratch_path("text"), TEXT, strlen(TEXT));
    run_ok("%s <$SCRATCH/text >$SCRATCH/saved", filter);
    return scratch_path("saved");
}

static void append_text_of_piece(struct kt_buffer *text, struct kt_transcoder *transcoder,
                                 const uint8_t *bytes, size_t size)
{
    assert_ok(kt_transcode(transcoder, &bytes, &size, &error));
    kt_buffer_append(text, bytes, size);
}

static void the_text_is_the_same_wherever_the_pieces_are_cut(void **state)
{
    for (size_t i = 0; i < KT_COUNT(savings); i++) {
        struct kt_mapping file;
        assert_ok(kt_file_map(&file, save(savings[i]), &error));
        for (size_t cut = 3; cut <= file.size; cut++) {
            struct kt_transcoder transcoder = {0};
            struct kt_buffer text = {0};
            append_text_of_piece(&text, &transcoder, file.bytes, cut);
            append_text_of_piece(&text, &transcoder, file.bytes + cut, file.size - cut);
            assert_string_equal(kt_buffer_text(&text), TEXT);
            kt_buffer_free(&text);
            kt_transcoder_free(&transcoder);
        }
        kt_file_unmap(&file);
    }
}

static void a_json_file_reads_however_it_was_saved(void **state)
{
    for (size_t i = 0; i < KT_COUNT(savings); i++) {
        struct kt_node tree;
        assert_ok(kt_node_read(&tree, save(savings[i]), &error));
        assert_string_equal(kt_node_string(&tree, "name"), "größe 等待 😀");
        kt_node_free(&tree);
    }
}

static void what_cannot_be_read_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"iconv -f UTF-8 -t UTF-16LE", "if it is UTF-16, save it as UTF-8"},
        {"iconv -f UTF-8 -t UTF-16BE", "if it is UTF-16, save it as UTF-8"},
        {"printf '\\377\\376\\000\\334a\\000'", "saved: its UTF-16 text is damaged"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_node tree;
        assert_false(kt_node_read(&tree, save(cases[i][0]), &error));
        assert_contains(error.message, cases[i][1]);
        kt_node_free(&tree);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(the_text_is_the_same_wherever_the_pieces_are_cut),
                     TEST(a_json_file_reads_however_it_was_saved),
                     TEST(what_cannot_be_read_is_named));
}
