/* Each SM's changes are swept in the order of time. A moment's loss is shared among the workers
 * that are there. Rather than visit them all at each change, the sweep keeps the running total of
 * one worker's share. A worker's entry is charged that total as it leaves, less the total as it
 * came. */
#include "analyze/why/account.h"

#include "analyze/why/states.h"
#include "base/sort.h"

#include <math.h>

enum {
    /* An SM has four schedulers, and arithmetic takes four cycles. So with this many warps that
     * can run, it misses none that waits. */
    ENOUGH_WARPS = 16
};

struct builder {
    struct kt_account *account;
    struct kt_site_facts *facts;
    struct kt_schedule schedule;
    struct kt_states states;
    struct kt_buffer spare; /* for sorting their changes */
    enum kt_part tail;      /* the part for SMs that have run out of blocks */
    double last_start_ns;   /* of any block */
    double unplaced_ns[KT_PARTS];
};

struct sweep {
    double ns;
    int32_t counts[KT_STATES];
    double share_ns[KT_STATES]; /* what one worker in this state has been charged so far */
    double pace;                /* at which the SM gets through blocks; 1 when it is full */
    bool has_begun;
};

uint32_t kt_account_find(struct kt_account *account, const struct kt_trace *trace,
                         struct kt_account_entry place)
{
    uint32_t fields[] = {place.part, KT_NONE, KT_NONE};
    if (place.site != KT_NONE)
        fields[1] = trace->sites.items[place.site].label;
    if (place.code)
        fields[2] = place.code->label;
    uint64_t key = kt_hash(fields, sizeof fields, 0);
    uint32_t index = kt_map_get(&account->index, key);
    if (index != KT_NONE)
        return index;
    index = (uint32_t)account->entries.count;
    place.example = KT_NO_EXAMPLE;
    if (!kt_array_push(&account->entries, place))
        return KT_NONE;
    return kt_map_set(&account->index, key, index) ? index : KT_NONE;
}

/* A block of the last wave that ends sooner for having the SM to itself has made use of it. */
static double pace_of(const struct builder *builder, uint32_t block)
{
    const struct kt_schedule *schedule = &builder->schedule;
    double speed = schedule->median_ticks / fmax(schedule->blocks.items[block].ticks, 1);
    return fmax(speed, 1) / fmax(schedule->peak_blocks, 1);
}

static void charge_workers(struct builder *builder, struct sweep *sweep, double ns)
{
    bool is_of_tensor_cores = builder->account->is_of_tensor_cores;
    double running = sweep->counts[KT_STATE_RUNNING], waiting = sweep->counts[KT_STATE_WAITING];
    if (running + waiting < 1) {
        builder->unplaced_ns[is_of_tensor_cores ? KT_PART_BARE_CODE : KT_PART_RUNNING] += ns;
        return;
    }
    double most = is_of_tensor_cores ? INFINITY : ENOUGH_WARPS;
    double running_ns = ns * fmin(running, most) / fmin(running + waiting, most);
    sweep->share_ns[KT_STATE_RUNNING] += running_ns / fmax(running, 1);
    sweep->share_ns[KT_STATE_WAITING] += (ns - running_ns) / fmax(waiting, 1);
}

static void charge(struct builder *builder, struct sweep *sweep, double ns)
{
    const struct kt_account *account = builder->account;
    if (sweep->counts[KT_STATE_BLOCK] <= 0) {
        if (account->is_whole)
            builder->unplaced_ns[sweep->has_begun ? KT_PART_TURNOVER : KT_PART_RAMP_UP] += ns;
        return;
    }
    if (sweep->counts[KT_STATE_FLIGHT] > 0) {
        builder->unplaced_ns[KT_PART_MULTIPLYING] += ns;
        return;
    }
    if (account->waves > 1 && sweep->pace < 1) {
        double draining_ns = fmin(ns, fmax(0, sweep->ns + ns - builder->last_start_ns));
        builder->unplaced_ns[builder->tail] += draining_ns * (1 - sweep->pace);
        ns -= draining_ns * (1 - sweep->pace);
    }
    if (builder->states.are_known)
        charge_workers(builder, sweep, ns);
    else
        builder->unplaced_ns[KT_PART_UNSEEN] += ns;
}

static void apply(struct builder *builder, struct sweep *sweep, const struct kt_change *change)
{
    sweep->counts[change->state] += change->step;
    if (change->state == KT_STATE_BLOCK) {
        sweep->has_begun = true;
        sweep->pace += change->step * pace_of(builder, change->subject);
    } else if (change->state != KT_STATE_FLIGHT) {
        builder->account->entries.items[change->subject].ns -=
            change->step * sweep->share_ns[change->state];
    }
}

static bool list_changes(struct builder *builder, const struct kt_schedule_sm *sm)
{
    struct kt_states *states = &builder->states;
    double first_end_ns = INFINITY;
    states->changes.count = 0;
    for (uint32_t i = sm->first_block; i < sm->first_block + sm->block_count; i++) {
        const struct kt_schedule_block *block = &builder->schedule.blocks.items[i];
        bool is_first = block->start_ns < first_end_ns;
        first_end_ns = fmin(first_end_ns, block->end_ns);
        if (!kt_states_add(states, KT_STATE_BLOCK, i, block->start_ns, block->end_ns))
            return false;
        if (states->are_known && !kt_states_add_block(states, block, is_first))
            return false;
    }
    return true;
}

static int by_time(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_change *)a)->ns, ((const struct kt_change *)b)->ns);
}

static bool sweep_sm(struct builder *builder, const struct kt_schedule_sm *sm)
{
    if (!list_changes(builder, sm))
        return false;
    if (!kt_array_sort_runs(&builder->states.changes, by_time, &builder->spare))
        return false;
    struct sweep sweep = {.ns = builder->schedule.start_ns};
    kt_array_each (change, &builder->states.changes) {
        if (change->ns > sweep.ns) {
            charge(builder, &sweep, change->ns - sweep.ns);
            sweep.ns = change->ns;
        }
        apply(builder, &sweep, change);
    }
    if (builder->account->is_whole)
        builder->unplaced_ns[builder->tail] += builder->schedule.end_ns - sweep.ns;
    return true;
}

static const struct kt_schedule_sm *find_sm(const struct kt_schedule *schedule, uint32_t number)
{
    const struct kt_schedule_sm *sm = schedule->sms.items;
    while (sm->sm != number)
        sm++;
    return sm;
}

/* The tail is a straggler's if most of it would go were no block longer than the median. But blocks
 * are long too where they share an SM with more others than is usual. */
static void judge_tail(struct builder *builder)
{
    const struct kt_schedule *schedule = &builder->schedule;
    struct kt_account *account = builder->account;
    const struct kt_schedule_block *last = schedule->blocks.items;
    double median_ns = kt_rate_ns(&schedule->rate, schedule->median_ticks);
    double even_end_ns = schedule->start_ns;
    kt_array_each (block, &schedule->blocks) {
        builder->last_start_ns = fmax(builder->last_start_ns, block->start_ns);
        even_end_ns = fmax(even_end_ns, fmin(block->end_ns, block->start_ns + median_ns));
        if (block->end_ns > last->end_ns)
            last = block;
    }
    account->last_block = last->block;
    account->last_block_ns = last->end_ns - last->start_ns;
    account->median_block_ns = median_ns;

    double sms = (double)schedule->sms.count, mean_end_ns = 0;
    kt_array_each (sm, &schedule->sms)
        mean_end_ns += sm->end_ns / sms;
    double tail_ns = schedule->end_ns - mean_end_ns;
    double extra_time = tail_ns / (mean_end_ns - schedule->start_ns);
    double extra_blocks =
        find_sm(schedule, last->sm)->block_count * sms / (double)schedule->blocks.count - 1;
    bool has_long_block = 2 * (schedule->end_ns - even_end_ns) > tail_ns;
    /* The blocks of a single wave may each have a loop of tiles, which can divide unevenly too. */
    bool has_whole_waves = account->waves >= 2 && account->waves == floor(account->waves);
    if (!has_long_block || 2 * extra_blocks >= extra_time)
        builder->tail = has_whole_waves ? KT_PART_RAGGED_END : KT_PART_LAST_WAVE;
    else if (account->last_block_ns > KT_UNEVEN_RATIO * median_ns)
        builder->tail = KT_PART_STRAGGLER;
    else
        builder->tail = KT_PART_RAGGED_END;
}

/* An SM can be followed only if all that ran on it at once was recorded. */
static bool has_all_neighbours(const struct builder *builder)
{
    const struct kt_schedule *schedule = &builder->schedule;
    const uint32_t *shape = builder->states.loaded->launch->block;
    uint64_t block_warps = ((uint64_t)shape[0] * shape[1] * shape[2] + 31) / 32;
    if (schedule->is_whole)
        return true;
    kt_array_each (block, &schedule->blocks)
        if (block->warp_count != block_warps)
            return false;
    return schedule->most_blocks == 1 || schedule->grid_blocks <= schedule->sm_count;
}

static bool sweep_sms(struct builder *builder)
{
    const struct kt_schedule *schedule = &builder->schedule;
    struct kt_account *account = builder->account;
    account->is_whole = schedule->is_whole;
    account->blocks = schedule->grid_blocks;
    account->used_sms = account->sms = (uint32_t)schedule->sms.count;
    account->blocks_per_sm = schedule->peak_blocks;
    account->waves = schedule->waves;
    if (account->is_whole) {
        account->sms = KT_MAX(account->sms, schedule->sm_count);
        builder->unplaced_ns[KT_PART_UNUSED_SMS] =
            (account->sms - account->used_sms) * (schedule->end_ns - schedule->start_ns);
        judge_tail(builder);
    }
    kt_array_each (sm, &schedule->sms)
        if (!sweep_sm(builder, sm))
            return false;
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const struct kt_account_entry *a = left, *b = right;
    return KT_COMPARE(b->ns, a->ns);
}

/* Turns the sums over SMs into means. */
static bool close_account(struct builder *builder, const struct kt_trace *trace)
{
    struct kt_account *account = builder->account;
    for (enum kt_part part = 0; part < KT_PARTS; part++) {
        struct kt_account_entry place = {.part = part, .site = KT_NONE};
        uint32_t index = kt_account_find(account, trace, place);
        if (index == KT_NONE)
            return false;
        account->entries.items[index].ns += builder->unplaced_ns[part];
    }
    kt_array_each (entry, &account->entries) {
        entry->ns = fmax(entry->ns, 0) / account->sms;
        account->part_ns[entry->part] += entry->ns;
        account->total_ns += entry->ns;
    }
    kt_array_sort(&account->entries, longest_first);
    kt_map_free(&account->index);
    return true;
}

static bool build(struct builder *builder, const struct kt_loaded_launch *loaded, double run_ns)
{
    const struct kt_schedule *schedule = &builder->schedule;
    struct kt_account *account = builder->account;
    if (!kt_schedule_build(&builder->schedule, loaded))
        return false;
    if (!kt_states_begin(&builder->states, loaded, builder->facts, account))
        return false;
    if (!schedule->sms.count || !has_all_neighbours(builder)) {
        account->why_unseen = schedule->sms.count ? KT_UNSEEN_NEIGHBOURS : KT_UNSEEN_SMS;
        account->sms = 1;
        account->is_of_tensor_cores = false;
        account->mma_site = KT_NONE;
        builder->unplaced_ns[KT_PART_UNSEEN] = (double)loaded->launch->duration_ns;
    } else if (!sweep_sms(builder)) {
        return false;
    }
    double outside_ns = run_ns - (schedule->end_ns - schedule->start_ns);
    if (account->is_whole && outside_ns > 0)
        builder->unplaced_ns[KT_PART_LAUNCH] = outside_ns * account->sms;
    return close_account(builder, loaded->trace);
}

bool kt_account_build(struct kt_account *account, const struct kt_loaded_launch *loaded,
                      struct kt_site_facts *facts, double run_ns)
{
    *account = (struct kt_account){.mma_site = KT_NONE};
    struct builder builder = {.account = account, .facts = facts};
    bool built = build(&builder, loaded, run_ns);
    kt_schedule_free(&builder.schedule);
    kt_states_free(&builder.states);
    kt_buffer_free(&builder.spare);
    return built;
}

void kt_account_free(struct kt_account *account)
{
    kt_array_free(&account->entries);
    kt_map_free(&account->index);
}

double kt_account_share(const struct kt_account *account, enum kt_part part)
{
    return account->total_ns > 0 ? account->part_ns[part] / account->total_ns : 0;
}

static int longest_part_first(const void *left, const void *right, void *account)
{
    const double *ns = ((const struct kt_account *)account)->part_ns;
    return KT_COMPARE(ns[*(const enum kt_part *)right], ns[*(const enum kt_part *)left]);
}

void kt_account_order(const struct kt_account *account, enum kt_part order[KT_PARTS])
{
    for (enum kt_part part = 0; part < KT_PARTS; part++)
        order[part] = part;
    qsort_r(order, KT_PARTS, sizeof *order, longest_part_first, (void *)account);
}

const struct kt_account_entry *kt_account_main_place(const struct kt_account *account,
                                                     unsigned parts)
{
    kt_array_each (entry, &account->entries) {
        if (!(parts >> entry->part & 1))
            continue;
        bool has_place = entry->code || entry->site != KT_NONE;
        return has_place ? entry : NULL;
    }
    return NULL;
}

const char *kt_part_name(enum kt_part part)
{
    static const char *const names[KT_PARTS] = {
        [KT_PART_MULTIPLYING] = "multiplying", [KT_PART_RUNNING] = "running",
        [KT_PART_UNSEEN] = "unseen",           [KT_PART_LAUNCH] = "launch",
        [KT_PART_RAMP_UP] = "ramp-up",         [KT_PART_UNUSED_SMS] = "unused SMs",
        [KT_PART_TURNOVER] = "turnover",       [KT_PART_LAST_WAVE] = "last wave",
        [KT_PART_STRAGGLER] = "straggler",     [KT_PART_RAGGED_END] = "ragged end",
        [KT_PART_STARVED] = "starved",         [KT_PART_COPY_AHEAD] = "copies ahead",
        [KT_PART_BARE_COPY] = "bare copy",     [KT_PART_BARE_CODE] = "bare code",
        [KT_PART_LATE_WARP] = "late warp",     [KT_PART_OTHER_WAIT] = "other waits",
    };
    return names[part];
}

enum kt_part_worth kt_part_worth(enum kt_part part)
{
    switch (part) {
    case KT_PART_MULTIPLYING:
    case KT_PART_RUNNING:
        return KT_WORTH_SPENT;
    case KT_PART_UNSEEN:
    case KT_PART_COPY_AHEAD:
    case KT_PART_OTHER_WAIT:
        return KT_WORTH_UNCLEAR;
    default:
        return KT_WORTH_LOST;
    }
}
