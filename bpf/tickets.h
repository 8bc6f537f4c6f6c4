/*
 * Hands an order from XDP to tc. Not every driver or kernel has packet metadata, so the order waits
 * in a table and the packet carries its ticket, in place of the sequence numbers. With every TCP
 * flag set too, the packet is one that the server discards, should tc never see it.
 */
#pragma once

#include "hash.h"
#include "plain_packet.h"
#include "work.h"

#define TICKETS 16384
#define TICKETS_PER_CPU 256
#define TICKET_FLAGS 0xff
#define TCP_SEQ_OFFSET 4
#define TCP_FLAGS_OFFSET 13

struct waiting_order {
    __u64 ticket;
    struct order order;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, TICKETS);
    __type(key, __u32);
    __type(value, struct waiting_order);
} tickets SEC(".maps");

INLINE bool issue_ticket(struct xdp_md* context, struct work* work) {
    const __u32 turn = work->tickets_issued++;
    const __u32 index =
        (bpf_get_smp_processor_id() * TICKETS_PER_CPU + turn % TICKETS_PER_CPU) % TICKETS;
    struct waiting_order* waiting = element(&tickets, index);
    if (!waiting)
        return false;
    waiting->ticket = absorb(settings.secret[2], bpf_get_prandom_u32()) * TICKETS + index;
    waiting->order = work->order;

    const __u32 tcp = work->packet.transport_offset;
    __u64 ticket = __builtin_bswap64(waiting->ticket);
    __u8 flags = TICKET_FLAGS;
    return !bpf_xdp_store_bytes(context, tcp + TCP_SEQ_OFFSET, &ticket, sizeof(ticket)) &&
           !bpf_xdp_store_bytes(context, tcp + TCP_FLAGS_OFFSET, &flags, sizeof(flags));
}

/* Spares nearly every packet the parser. A raw IP packet that is misread here goes on, void. */
INLINE bool plainly_lacks_ticket(const struct __sk_buff* context) {
    const __u8* data = (void*)(long)context->data;
    const __u8* end = (void*)(long)context->data_end;
    struct plain_packet plain;
    if (!find_plain_ipv4(data, end, context->len, &plain) &&
        !find_plain_ipv6(data, end, context->len, &plain))
        return false;
    return plain.protocol != WEIR_TCP || (plain.transport + TCP_BYTES <= end &&
                                          plain.transport[TCP_FLAGS_OFFSET] != TICKET_FLAGS);
}

INLINE bool redeem_ticket(struct work* work) {
    const struct packet* packet = &work->packet;
    if (packet->protocol != WEIR_TCP || packet->tcp_flags != TICKET_FLAGS)
        return false;
    const __u64 ticket = (__u64)packet->seq << 32 | packet->ack;
    struct waiting_order* waiting = element(&tickets, ticket % TICKETS);
    if (!waiting || !ticket || waiting->ticket != ticket)
        return false;
    work->order = waiting->order;
    waiting->ticket = 0;
    return true;
}
