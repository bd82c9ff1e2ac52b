#include "model/roles.h"

#include <string.h>

enum {
    NAMED_RANGES = 2
};

static int compare_labels(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Fills roles->labels with those of the warp's ranges. */
static bool list_labels(struct kt_roles *roles, const struct kt_trace *trace,
                        const struct kt_events *events, const struct kt_warp *warp)
{
    if (!kt_array_resize(&roles->seen, trace->sites.count))
        return false;
    kt_warp_each (span, events, warp) {
        const struct kt_site *site = &trace->sites.items[span->site];
        if (site->kind != KT_SITE_RANGE || roles->seen.items[site->label])
            continue;
        roles->seen.items[site->label] = true;
        if (!kt_array_push(&roles->labels, site->label))
            return false;
    }
    kt_array_each (label, &roles->labels)
        roles->seen.items[*label] = false;
    kt_array_sort(&roles->labels, compare_labels);
    return true;
}

static bool runs(const struct kt_role *role, uint32_t label)
{
    if (!role->labels.count)
        return false;
    return bsearch(&label, role->labels.items, role->labels.count, sizeof label, compare_labels);
}

static bool runs_all(const struct kt_role *role, const struct kt_roles *roles)
{
    kt_array_each (label, &roles->labels)
        if (!runs(role, *label))
            return false;
    return true;
}

/* A warp that lost events may not have got to all of its ranges. This finds the inferred role with
 * the fewest ranges that runs all of roles->labels, or KT_NONE. */
static uint32_t find_wider_role(const struct kt_roles *roles, uint32_t kernel)
{
    uint32_t best = KT_NONE;
    kt_array_each (role, &roles->roles) {
        if (role->kernel != kernel || role->site != KT_NONE || !runs_all(role, roles))
            continue;
        if (best == KT_NONE || role->labels.count < roles->roles.items[best].labels.count)
            best = (uint32_t)(role - roles->roles.items);
    }
    return best;
}

static uint32_t add_role(struct kt_roles *roles, struct kt_role role, uint64_t key)
{
    uint32_t index = (uint32_t)roles->roles.count;
    if (!kt_array_push(&roles->roles, role))
        return KT_NONE;
    kt_array_each (label, &roles->labels)
        if (!kt_array_push(&roles->roles.items[index].labels, *label))
            return KT_NONE;
    if (!kt_map_set(&roles->index, key, index))
        return KT_NONE;
    return index;
}

uint32_t kt_roles_of_warp(struct kt_roles *roles, const struct kt_trace *trace, uint32_t kernel,
                          const struct kt_events *events, const struct kt_warp *warp)
{
    uint32_t site = KT_NONE;
    roles->labels.count = 0;
    if (warp->role != KT_NONE)
        site = trace->sites.items[warp->role].label;
    else if (!list_labels(roles, trace, events, warp))
        return KT_NONE;
    if (site == KT_NONE && warp->lost_events) {
        uint32_t wider = find_wider_role(roles, kernel);
        if (wider != KT_NONE)
            return wider;
    }

    uint64_t key = kt_hash(roles->labels.items, roles->labels.count * sizeof(uint32_t),
                           (uint64_t)kernel << 32 | site);
    for (;; key++) {
        uint32_t at = kt_map_get(&roles->index, key);
        if (at == KT_NONE)
            return add_role(roles, (struct kt_role){.kernel = kernel, .site = site}, key);
        const struct kt_role *role = &roles->roles.items[at];
        if (role->kernel == kernel && role->site == site &&
            role->labels.count == roles->labels.count && runs_all(role, roles))
            return at;
    }
}

/* Adds `step` to a label's uses for each of the kernel's roles that runs it. */
static void count_uses(const struct kt_roles *roles, uint32_t kernel, uint32_t *uses, int step)
{
    kt_array_each (role, &roles->roles)
        if (role->kernel == kernel)
            kt_array_each (label, &role->labels)
                uses[*label] += (uint32_t)step;
}

/* Names the ranges that fewest other roles share. */
static void name_ranges(struct kt_buffer *name, struct kt_role *role, const struct kt_trace *trace,
                        const uint32_t *uses)
{
    uint32_t fewest = UINT32_MAX, named = 0;
    kt_array_each (label, &role->labels) {
        if (uses[*label] < fewest) {
            fewest = uses[*label];
            role->lead = *label;
        }
    }
    kt_array_each (label, &role->labels) {
        if (uses[*label] != fewest || named == NAMED_RANGES)
            continue;
        kt_buffer_printf(name, "%s%s", named ? "+" : "runs ", trace->sites.items[*label].name);
        named++;
    }
    if (named < role->labels.count)
        kt_buffer_printf(name, "+%zu more", role->labels.count - named);
}

/* Two sets of ranges may come to one name; `taken` counts its bearers. */
static bool name_role(struct kt_role *role, const struct kt_trace *trace, const uint32_t *uses,
                      struct kt_map *taken)
{
    struct kt_buffer name = {0};
    if (role->site != KT_NONE)
        kt_buffer_printf(&name, "%s", trace->sites.items[role->site].name);
    else if (role->labels.count)
        name_ranges(&name, role, trace, uses);
    else
        kt_buffer_printf(&name, "runs no range");
    uint64_t key = kt_hash_text(kt_buffer_text(&name), role->kernel);
    uint32_t bearers = kt_map_get(taken, key) + 1;
    if (bearers)
        kt_buffer_printf(&name, " (%u)", bearers + 1);
    role->name = name.failed ? NULL : strdup(kt_buffer_text(&name));
    kt_buffer_free(&name);
    if (!role->name)
        return false;
    return kt_map_set(taken, key, bearers);
}

/* `uses` is all zeroes before and after. */
static bool name_roles_of(struct kt_roles *roles, uint32_t kernel, const struct kt_trace *trace,
                          uint32_t *uses, struct kt_map *taken)
{
    count_uses(roles, kernel, uses, 1);
    kt_array_each (role, &roles->roles) {
        if (role->kernel != kernel)
            continue;
        if (!name_role(role, trace, uses, taken))
            return false;
    }
    count_uses(roles, kernel, uses, -1);
    return true;
}

bool kt_roles_name(struct kt_roles *roles, const struct kt_trace *trace)
{
    kt_array_each (role, &roles->roles) {
        free(role->name);
        role->name = NULL;
    }
    uint32_t *uses = calloc(trace->sites.count + 1, sizeof *uses);
    if (!uses)
        return false;
    struct kt_map taken = {0};
    bool named = true;
    for (size_t i = 0; named && i < roles->roles.count; i++) {
        const struct kt_role *role = &roles->roles.items[i];
        if (!role->name)
            named = name_roles_of(roles, role->kernel, trace, uses, &taken);
    }
    free(uses);
    kt_map_free(&taken);
    return named;
}

void kt_roles_free(struct kt_roles *roles)
{
    kt_array_each (role, &roles->roles) {
        kt_array_free(&role->labels);
        free(role->name);
    }
    kt_array_free(&roles->roles);
    kt_array_free(&roles->labels);
    kt_array_free(&roles->seen);
    kt_map_free(&roles->index);
}
