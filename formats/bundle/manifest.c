#include "formats/bundle/manifest.h"

#include "base/version.h"
#include "formats/bundle/manifest.pb-c.h"
#include "model/operation.h"

#include <string.h>

/* Each list names the fields that a message and its model struct share. */
/* clang-format off */
#define PROCESS_FIELDS(TEXT, NUMBER) \
    TEXT(command) TEXT(host) TEXT(incomplete) TEXT(notes) TEXT(sampling) NUMBER(pid) NUMBER(rank) \
    NUMBER(exit_status)
#define DEVICE_FIELDS(TEXT, NUMBER) \
    TEXT(name) TEXT(uuid) NUMBER(ordinal) NUMBER(compute_capability) NUMBER(driver_version) \
    NUMBER(sm_count) NUMBER(max_clock_khz) NUMBER(timer_step_ns) NUMBER(max_warps_per_sm) \
    NUMBER(max_blocks_per_sm) NUMBER(registers_per_sm) NUMBER(shared_per_sm) NUMBER(probe_cycles)
#define KERNEL_FIELDS(TEXT, NUMBER) TEXT(symbol) TEXT(arch) NUMBER(dropped_busy) NUMBER(dropped_large) \
    NUMBER(module) NUMBER(dropped_unreached) TEXT(unreached_reason)
#define OVERHEAD_FIELDS(NUMBER) \
    NUMBER(original_ns) NUMBER(probed_ns) NUMBER(original_timings) NUMBER(probed_timings)
#define RESOURCE_FIELDS(NUMBER) \
    NUMBER(registers) NUMBER(barriers) NUMBER(static_shared) NUMBER(local) NUMBER(spill_stores) \
    NUMBER(spill_loads) NUMBER(constant) NUMBER(max_threads) NUMBER(stack) \
    NUMBER(callee_spill_stores) NUMBER(callee_spill_loads) NUMBER(remarks)
#define SITE_FIELDS(TEXT, NUMBER) \
    TEXT(name) TEXT(file) NUMBER(line) NUMBER(kind) NUMBER(payload_type)
#define LAUNCH_FIELDS(NUMBER) \
    NUMBER(grid_id) NUMBER(dynamic_shared) NUMBER(unit) NUMBER(start_ns) NUMBER(duration_ns) \
    NUMBER(alignment_ns) NUMBER(interpolation_ns) NUMBER(clock_khz) NUMBER(warp_count) \
    NUMBER(span_count) NUMBER(event_count) NUMBER(lost_events) NUMBER(missing_warps) \
    NUMBER(losses_unknown) NUMBER(cancelled_warps)
#define ACTIVITY_FIELDS(TEXT, NUMBER) \
    TEXT(name) NUMBER(kind) NUMBER(track) NUMBER(start_ns) NUMBER(end_ns) NUMBER(bytes)
#define HOLD_FIELDS(NUMBER) NUMBER(track) NUMBER(start_ns) NUMBER(end_ns)
#define FILE_FIELDS(TEXT) TEXT(path) TEXT(text)
/* clang-format on */

#define PUT_TEXT(field) message->field = (char *)item->field;
#define PUT_NUMBER(field) message->has_##field = true, message->field = item->field;
#define PUT_RESOURCE(field) message->has_##field = true, message->field = item->resources.field;
#define PUT_OVERHEAD(field) message->has_##field = true, message->field = item->overhead.field;
#define GET(field) .field = message->field,

enum {
    SHAPE_SIZE = 9,
    MAX_ENTRIES = 1 << 25
};

/* Memory that the messages borrow until they are packed. */
typedef KT_ARRAY(void *) scratch;

static void *borrow(scratch *memory, size_t count, size_t size)
{
    void *block = calloc(count + 1, size);
    if (block && kt_array_push(memory, block))
        return block;
    free(block);
    return NULL;
}

/* Returns an array of pointers to `count` messages with their defaults set, or NULL. */
static void *new_messages(scratch *memory, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = borrow(memory, count, sizeof *pointers);
    char *messages = borrow(memory, count, type->sizeof_message);
    for (size_t i = 0; pointers && messages && i < count; i++)
        protobuf_c_message_init(type, pointers[i] = messages + i * type->sizeof_message);
    return messages ? pointers : NULL;
}

#define NEW_LIST(parent, field, type, count)                                                       \
    ((parent)->n_##field = (count),                                                                \
     (parent)->field = new_messages(memory, &kt__pb__##type##__descriptor, count))

static bool put_launch(scratch *memory, const struct kt_launch *item,
                       const struct kt_extent *extent, Kt__Pb__Launch *message)
{
    message->kernel = item->kernel;
    message->device = item->device;
    LAUNCH_FIELDS(PUT_NUMBER)
    message->chunk = extent->chunk;
    message->offset = extent->offset;
    message->size = extent->size;
    message->n_shape = SHAPE_SIZE;
    if (!(message->shape = borrow(memory, SHAPE_SIZE, sizeof *message->shape)) ||
        (item->problems.count && !NEW_LIST(message, problems, problem, item->problems.count)))
        return false;
    memcpy(message->shape, item->grid, sizeof item->grid);
    memcpy(message->shape + 3, item->block, sizeof item->block);
    memcpy(message->shape + 6, item->cluster, sizeof item->cluster);
    for (size_t i = 0; i < item->problems.count; i++) {
        message->problems[i]->kind = item->problems.items[i].kind;
        message->problems[i]->count = item->problems.items[i].count;
        message->problems[i]->site = item->problems.items[i].site;
        message->problems[i]->has_site = item->problems.items[i].site != KT_NONE;
    }
    return true;
}

static bool put_activities(scratch *memory, const struct kt_trace *trace,
                           Kt__Pb__Manifest *manifest)
{
    size_t holds = 0;
    kt_array_each (item, &trace->activities)
        holds += item->kind == KT_ACTIVITY_HOLD;
    if (!NEW_LIST(manifest, activities, activity, trace->activities.count - holds))
        return false;
    if (!NEW_LIST(manifest, holds, hold, holds))
        return false;
    Kt__Pb__Activity **next_activity = manifest->activities;
    Kt__Pb__Hold **next_hold = manifest->holds;
    kt_array_each (item, &trace->activities) {
        if (item->kind == KT_ACTIVITY_HOLD) {
            Kt__Pb__Hold *message = *next_hold++;
            message->device = item->device;
            HOLD_FIELDS(PUT_NUMBER)
        } else {
            Kt__Pb__Activity *message = *next_activity++;
            message->device = item->device;
            ACTIVITY_FIELDS(PUT_TEXT, PUT_NUMBER)
        }
    }
    return true;
}

static bool put_tables(scratch *memory, const struct kt_trace *trace, Kt__Pb__Manifest *manifest)
{
    if (!NEW_LIST(manifest, processes, process, trace->processes.count) ||
        !NEW_LIST(manifest, devices, device, trace->devices.count) ||
        !NEW_LIST(manifest, kernels, kernel, trace->kernels.count) ||
        !NEW_LIST(manifest, sites, site, trace->sites.count) ||
        !put_activities(memory, trace, manifest) ||
        !NEW_LIST(manifest, files, file, trace->files.count))
        return false;
    kt_array_each (item, &trace->processes) {
        Kt__Pb__Process *message = manifest->processes[item - trace->processes.items];
        PROCESS_FIELDS(PUT_TEXT, PUT_NUMBER)
    }
    kt_array_each (item, &trace->devices) {
        Kt__Pb__Device *message = manifest->devices[item - trace->devices.items];
        message->process = item->process;
        DEVICE_FIELDS(PUT_TEXT, PUT_NUMBER)
    }
    kt_array_each (item, &trace->kernels) {
        Kt__Pb__Kernel *message = manifest->kernels[item - trace->kernels.items];
        KERNEL_FIELDS(PUT_TEXT, PUT_NUMBER)
        RESOURCE_FIELDS(PUT_RESOURCE)
        OVERHEAD_FIELDS(PUT_OVERHEAD)
    }
    kt_array_each (item, &trace->sites) {
        Kt__Pb__Site *message = manifest->sites[item - trace->sites.items];
        SITE_FIELDS(PUT_TEXT, PUT_NUMBER)
        PUT_NUMBER(operation)
        message->has_is_wait = true;
        message->is_wait = kt_operation_blocks(item->operation);
    }
    kt_array_each (item, &trace->files) {
        Kt__Pb__File *message = manifest->files[item - trace->files.items];
        FILE_FIELDS(PUT_TEXT)
    }
    return true;
}

bool kt_manifest_pack(const struct kt_trace *trace, const kt_extents *extents,
                      struct kt_buffer *bytes, struct kt_error *error)
{
    scratch blocks = {0}, *memory = &blocks;
    Kt__Pb__Manifest manifest = KT__PB__MANIFEST__INIT;
    manifest.version = KT_BUNDLE_VERSION;
    manifest.writer = "ktrace " KT_VERSION;
    manifest.origin = (char *)trace->origin;
    bool packed = put_tables(memory, trace, &manifest) &&
                  NEW_LIST(&manifest, launches, launch, extents->count);
    for (size_t i = 0; packed && i < extents->count; i++)
        packed =
            put_launch(memory, &trace->launches.items[i], &extents->items[i], manifest.launches[i]);
    packed = packed && kt_buffer_reserve(bytes, kt__pb__manifest__get_packed_size(&manifest));
    if (packed)
        bytes->size += kt__pb__manifest__pack(&manifest, bytes->bytes + bytes->size);
    kt_array_each (block, memory)
        free(*block);
    kt_array_free(memory);
    return packed || kt_fail_memory(error);
}

/* Where the tables of a manifest went in the trace. */
struct landing {
    struct kt_trace *trace;
    const Kt__Pb__Manifest *manifest;
    uint32_t first_process, first_device;
    KT_ARRAY(uint32_t) kernels;
    kt_site_map *sites;
};

/* An operation that only a later version knows is read as if the field were absent. */
static enum kt_operation get_operation(const Kt__Pb__Site *message)
{
    if (message->operation != KT_OPERATION_UNKNOWN && message->operation < KT_OPERATIONS)
        return message->operation;
    return message->is_wait ? KT_OPERATION_WAIT : KT_OPERATION_UNKNOWN;
}

static bool get_tables(struct landing *landing)
{
    const Kt__Pb__Manifest *manifest = landing->manifest;
    struct kt_trace *trace = landing->trace;
    bool added = !manifest->origin || (trace->origin = kt_trace_keep(trace, manifest->origin));
    for (size_t i = 0; added && i < manifest->n_processes; i++) {
        const Kt__Pb__Process *message = manifest->processes[i];
        added =
            kt_trace_add_process(trace, (struct kt_process){PROCESS_FIELDS(GET, GET)}) != KT_NONE;
    }
    for (size_t i = 0; added && i < manifest->n_devices; i++) {
        const Kt__Pb__Device *message = manifest->devices[i];
        struct kt_device device = {DEVICE_FIELDS(GET, GET).process =
                                       landing->first_process + message->process};
        added = message->process < manifest->n_processes &&
                kt_trace_add_device(trace, device) != KT_NONE;
    }
    for (size_t i = 0; added && i < manifest->n_kernels; i++) {
        const Kt__Pb__Kernel *message = manifest->kernels[i];
        uint32_t index = kt_trace_add_kernel(
            trace, (struct kt_kernel){KERNEL_FIELDS(GET, GET).resources = {RESOURCE_FIELDS(GET)},
                                      .overhead = {OVERHEAD_FIELDS(GET)}});
        added = index != KT_NONE && kt_array_push(&landing->kernels, index);
    }
    for (size_t i = 0; added && i < manifest->n_sites; i++) {
        const Kt__Pb__Site *message = manifest->sites[i];
        bool valid = message->kind <= KT_SITE_ROLE && message->payload_type < KT_PAYLOAD_TYPES;
        struct kt_site site = {SITE_FIELDS(GET, GET).operation = get_operation(message)};
        uint32_t index = valid ? kt_trace_add_site(trace, site) : KT_NONE;
        added = index != KT_NONE && kt_array_push(landing->sites, index);
    }
    for (size_t i = 0; added && i < manifest->n_activities; i++) {
        const Kt__Pb__Activity *message = manifest->activities[i];
        bool valid = message->device < manifest->n_devices && message->kind < KT_ACTIVITY_HOLD &&
                     message->start_ns >= 0 && message->end_ns >= message->start_ns;
        added =
            valid && kt_trace_add_activity(
                         trace, (struct kt_activity){ACTIVITY_FIELDS(GET, GET).device =
                                                         landing->first_device + message->device});
    }
    for (size_t i = 0; added && i < manifest->n_holds; i++) {
        const Kt__Pb__Hold *message = manifest->holds[i];
        struct kt_activity hold = {HOLD_FIELDS(GET).kind = KT_ACTIVITY_HOLD, .name = KT_HOLD_NAME,
                                   .device = landing->first_device + message->device};
        bool valid = message->device < manifest->n_devices && hold.start_ns >= 0 &&
                     hold.end_ns >= hold.start_ns;
        added = valid && kt_trace_add_activity(trace, hold);
    }
    for (size_t i = 0; added && i < manifest->n_files; i++) {
        const Kt__Pb__File *message = manifest->files[i];
        added = kt_trace_add_file(trace, (struct kt_file){FILE_FIELDS(GET)});
    }
    return added;
}

static bool get_launch(struct landing *landing, const Kt__Pb__Launch *message, uint32_t source,
                       kt_extents *extents)
{
    if (message->kernel >= landing->kernels.count ||
        message->device >= landing->manifest->n_devices || message->n_shape != SHAPE_SIZE ||
        message->unit >= KT_TICK_UNITS || message->duration_ns < 0 || message->start_ns < 0 ||
        message->start_ns > INT64_MAX - message->duration_ns)
        return false;
    struct kt_launch item = {LAUNCH_FIELDS(GET).kernel = landing->kernels.items[message->kernel],
                             .device = landing->first_device + message->device, .source = source,
                             .source_index = (uint32_t)extents->count};
    memcpy(item.grid, message->shape, sizeof item.grid);
    memcpy(item.block, message->shape + 3, sizeof item.block);
    memcpy(item.cluster, message->shape + 6, sizeof item.cluster);
    if (!kt_array_push(extents,
                       (struct kt_extent){message->chunk, message->offset, message->size}) ||
        !kt_array_push(&landing->trace->launches, item))
        return false;
    struct kt_launch *launch = &landing->trace->launches.items[landing->trace->launches.count - 1];
    for (size_t i = 0; i < message->n_problems; i++) {
        const Kt__Pb__Problem *problem = message->problems[i];
        if (problem->kind >= KT_PROBLEM_KINDS ||
            (problem->has_site && problem->site >= landing->sites->count))
            return false;
        uint32_t site = problem->has_site ? landing->sites->items[problem->site] : KT_NONE;
        if (!kt_array_push(&launch->problems,
                           (struct kt_problem){problem->kind, site, problem->count}))
            return false;
    }
    return true;
}

static bool check_version(const struct kt_buffer *bytes, struct kt_error *error)
{
    Kt__Pb__Version *head = kt__pb__version__unpack(NULL, bytes->size, bytes->bytes);
    if (!head)
        return kt_fail(error, "its manifest is damaged");
    bool known = head->version <= KT_BUNDLE_VERSION ||
                 kt_fail(error,
                         "it has format version %u, from %.40s, and this ktrace reads up to "
                         "version %d; upgrade ktrace",
                         head->version, head->writer, KT_BUNDLE_VERSION);
    kt__pb__version__free_unpacked(head, NULL);
    return known;
}

static struct kt_reader take_value(struct kt_reader *message, ProtobufCWireType type)
{
    uint64_t size = type == PROTOBUF_C_WIRE_TYPE_64BIT   ? 8
                    : type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4
                                                         : kt_reader_varint(message);
    const uint8_t *start = kt_reader_take(message, type == PROTOBUF_C_WIRE_TYPE_VARINT ? 0 : size);
    return (struct kt_reader){start, message->at, !start};
}

/* An entry of two bytes takes protobuf-c a hundred, so they are counted before it allocates. An
 * entry is a message, or a field beyond as many as its message has. Damage is left to protobuf-c.
 */
static size_t count_entries(struct kt_reader message, const ProtobufCMessageDescriptor *type)
{
    size_t entries = 0;
    for (size_t fields = 0;
         !message.failed && kt_reader_left(&message) && entries <= MAX_ENTRIES;) {
        uint64_t tag = kt_reader_varint(&message);
        struct kt_reader value = take_value(&message, tag & 7);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
            entries += 1 + count_entries(value, field->descriptor);
        else
            entries += ++fields > type->n_fields;
    }
    return entries;
}

bool kt_manifest_unpack(const struct kt_buffer *bytes, struct kt_trace *trace, uint32_t source,
                        kt_extents *extents, kt_site_map *sites, struct kt_error *error)
{
    struct kt_reader whole = {bytes->bytes, bytes->bytes + bytes->size, false};
    if (bytes->size > MAX_ENTRIES &&
        count_entries(whole, &kt__pb__manifest__descriptor) > MAX_ENTRIES)
        return kt_fail(error, "its manifest has more entries than the limit of %s",
                       kt_text_count(MAX_ENTRIES).text);
    Kt__Pb__Manifest *manifest = kt__pb__manifest__unpack(NULL, bytes->size, bytes->bytes);
    struct landing landing = {
        trace, manifest, (uint32_t)trace->processes.count, (uint32_t)trace->devices.count,
        {0},   sites};
    bool added = manifest && manifest->version <= KT_BUNDLE_VERSION && get_tables(&landing);
    for (size_t i = 0; added && i < manifest->n_launches; i++)
        added = get_launch(&landing, manifest->launches[i], source, extents);
    if (manifest)
        kt__pb__manifest__free_unpacked(manifest, NULL);
    kt_array_free(&landing.kernels);
    return added || (check_version(bytes, error) &&
                     kt_fail(error, "its manifest is damaged, or too large for this machine"));
}
