#include "capture/agent/warps/tickets.h"

CUdeviceptr kt_ticket_take(struct kt_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    CUdeviceptr ticket = kt_heap_take(&recorder->tickets, KTRACE_TICKET_SIZE, KTRACE_TICKET_SIZE);
    pthread_mutex_unlock(&recorder->lock);
    return ticket;
}

void kt_ticket_give(struct kt_recorder *recorder, CUdeviceptr ticket)
{
    pthread_mutex_lock(&recorder->lock);
    kt_heap_give(&recorder->tickets, (struct kt_extent){ticket, KTRACE_TICKET_SIZE});
    pthread_mutex_unlock(&recorder->lock);
}

static void send(struct kt_ticket_writes *writes)
{
    if (writes->count && writes->result == CUDA_SUCCESS)
        writes->result =
            kt_driver.cuStreamBatchMemOp(writes->stream, writes->count, writes->operations, 0);
    writes->count = 0;
}

static void write_word(struct kt_ticket_writes *writes, CUdeviceptr address, uint64_t value)
{
    if (writes->count == KT_COUNT(writes->operations))
        send(writes);
    writes->operations[writes->count++] = (CUstreamBatchMemOpParams){
        .writeValue = {
            .operation = CU_STREAM_MEM_OP_WRITE_VALUE_64, .address = address, .value64 = value}};
}

/* A ticket that gives no warp a slot need not say where. */
void kt_ticket_write(struct kt_ticket_writes *writes, struct kt_ticket *ticket,
                     const struct kt_room *room)
{
    uint64_t counts = room ? kt_join(room->launch.warps, room->passes) : 0;
    if (room)
        write_word(writes, ticket->address, kt_room_handover(room));
    if (!ticket->is_known || ticket->counts != counts)
        write_word(writes, ticket->address + sizeof(uint64_t), counts);
    ticket->is_known = true;
    ticket->counts = counts;
}

bool kt_ticket_writes_end(struct kt_ticket_writes *writes)
{
    send(writes);
    return writes->result == CUDA_SUCCESS;
}
