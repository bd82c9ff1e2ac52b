#include "capture/agent/warps/heap.h"
#include "tests/support/random.h"
#include "tests/support/support.h"

#define BASE UINT64_C(0x7f0000000000)

enum {
    SIZE = 4096
};

static struct kt_heap heap;

static void begin(void)
{
    kt_array_free(&heap.holes);
    heap = (struct kt_heap){0};
    kt_heap_give(&heap, (struct kt_extent){BASE, SIZE});
}

static void assert_all_free(void)
{
    assert_int_equal(heap.holes.count, 1);
    assert_int_equal(heap.holes.items[0].address, BASE);
    assert_int_equal(heap.holes.items[0].size, SIZE);
    assert_int_equal(heap.free_bytes, SIZE);
}

static void nothing_past_the_end_is_given_out(void **state)
{
    assert_int_equal(kt_heap_take(&(struct kt_heap){0}, 1, 1), 0);
    begin();
    assert_int_equal(kt_heap_take(&heap, SIZE + 1, 1), 0);
    assert_int_equal(kt_heap_take(&heap, UINT64_MAX, 64), 0);
    assert_int_equal(kt_heap_take(&heap, 1, UINT64_C(1) << 63), 0);
    assert_all_free();
    assert_int_equal(kt_heap_take(&heap, SIZE, SIZE), BASE);
    assert_int_equal(heap.free_bytes, 0);
    assert_int_equal(kt_heap_take(&heap, 1, 1), 0);
}

static void the_gap_before_an_aligned_block_stays_free(void **state)
{
    begin();
    assert_int_equal(kt_heap_take(&heap, 64, 64), BASE);
    assert_int_equal(kt_heap_take(&heap, 1024, 1024), BASE + 1024);
    assert_int_equal(kt_heap_take(&heap, 960, 64), BASE + 64);
    assert_int_equal(heap.free_bytes, SIZE - 2048);
}

static void a_block_joins_its_neighbours_on_both_sides(void **state)
{
    begin();
    assert_int_equal(kt_heap_take(&heap, SIZE, 1), BASE);
    kt_heap_give(&heap, (struct kt_extent){BASE + 3072, 1024});
    kt_heap_give(&heap, (struct kt_extent){BASE, 1024});
    assert_int_equal(kt_heap_take(&heap, 2048, 1), 0);
    kt_heap_give(&heap, (struct kt_extent){BASE + 1024, 2048});
    assert_all_free();
}

static bool is_taken[SIZE];

static uint64_t lowest_fit(uint64_t size, uint64_t alignment)
{
    for (uint64_t at = 0; at + size <= SIZE; at += alignment)
        if (!memchr(is_taken + at, true, size))
            return BASE + at;
    return 0;
}

static void check_holes(void)
{
    uint64_t end = 0, free_bytes = 0;
    kt_array_each (hole, &heap.holes) {
        assert_true(hole->size && hole->address > end);
        end = hole->address + hole->size;
        free_bytes += hole->size;
    }
    assert_int_equal(heap.free_bytes, free_bytes);
}

static void blocks_come_back_in_any_order(void **state)
{
    struct kt_extent held[40] = {0};
    uint64_t seed = 1, refused = 0;
    begin();
    for (unsigned step = 0; step < 20000; step++) {
        struct kt_extent *block = &held[next_random(&seed) % KT_COUNT(held)];
        if (block->address) {
            kt_heap_give(&heap, *block);
            memset(is_taken + (block->address - BASE), false, block->size);
            block->address = 0;
        } else {
            uint64_t alignment = UINT64_C(1) << next_random(&seed) % 9;
            block->size = 1 + next_random(&seed) % 400;
            block->address = kt_heap_take(&heap, block->size, alignment);
            assert_int_equal(block->address, lowest_fit(block->size, alignment));
            refused += !block->address;
        }
        if (block->address)
            memset(is_taken + (block->address - BASE), true, block->size);
        check_holes();
    }
    assert_true(refused > 0);
    for (size_t i = 0; i < KT_COUNT(held); i++)
        if (held[i].address)
            kt_heap_give(&heap, held[i]);
    assert_all_free();
}

int main(void)
{
    return RUN_TESTS(
        TEST(nothing_past_the_end_is_given_out), TEST(the_gap_before_an_aligned_block_stays_free),
        TEST(a_block_joins_its_neighbours_on_both_sides), TEST(blocks_come_back_in_any_order));
}
