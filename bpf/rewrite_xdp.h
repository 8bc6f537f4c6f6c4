/* Carries out an order in the driver, or hands it to tc. */
#pragma once

#include "compose.h"
#include "tally.h"
#include "tickets.h"

/* The tail often cannot grow at all, and the head always can. */
INLINE bool resize_frame(struct xdp_md* context, __u32 bytes) {
    const int growth = (int)(bytes - bpf_xdp_get_buff_len(context));
    if (!growth)
        return true;
    return (growth > 0 ? bpf_xdp_adjust_head(context, -growth)
                       : bpf_xdp_adjust_tail(context, growth)) == 0;
}

/* For a frame with VLAN tags, whose link header has no fixed length. */
STAGE int write_tagged_frame(struct xdp_md* context, struct work* work, __u32 bytes) {
    if (!work)
        return false;
    const __u32 link_bytes = work->packet.ip_offset;
    __u8* link = work->reply.link;
    if (!load_bytes(context, AT_XDP, 0, link, link_bytes, MAX_LINK_BYTES))
        return false;
    if (goes_back(work->order.kind))
        swap_link_addresses(link);
    compose_headers(work, work->packet.family, work->reply.ip, work->reply.tcp);
    return resize_frame(context, bytes) &&
           store_bytes(context, AT_XDP, 0, link, link_bytes, MAX_LINK_BYTES) &&
           store_composed(context, AT_XDP, work);
}

/* Writes the headers in place, which spares three helper calls. */
INLINE bool write_plain_frame(struct xdp_md* context, struct work* work, __u32 bytes) {
    struct reply* reply = &work->reply;
    __u8* data = (void*)(long)context->data;
    if (data + ETH_HLEN > (__u8*)(long)context->data_end)
        return false;
    const __u64 first = raw64(data);
    const __u64 rest = raw64(data + ETH_ALEN);
    if (!resize_frame(context, bytes))
        return false;
    data = (void*)(long)context->data;
    const __u8* end = (void*)(long)context->data_end;
    if (data + ETH_HLEN + IPV4_BYTES + TCP_BYTES > end)
        return false;
    const bool back = goes_back(work->order.kind);
    *(unaligned64*)data = back ? rest : first;
    *(unaligned64*)(data + ETH_ALEN) =
        back ? (first & 0xffffffffffff) | (rest & 0xffffULL << 48) : rest;

    __u8* ip = data + ETH_HLEN;
    __u8* tail = ip + IPV4_BYTES + TCP_BYTES;
    if (work->packet.family == WEIR_IPV4) {
        compose_headers(work, WEIR_IPV4, (unaligned32*)ip, (unaligned32*)(ip + IPV4_BYTES));
    } else {
        tail = ip + IPV6_BYTES + TCP_BYTES;
        if (tail > end)
            return false;
        compose_headers(work, WEIR_IPV6, (unaligned32*)ip, (unaligned32*)(ip + IPV6_BYTES));
    }
    if (reply->tail_bytes == 4 && tail + 4 <= end) {
        put32((unaligned32*)tail, raw32(reply->tail));
        return true;
    }
    return !reply->tail_bytes || store_bytes(context, AT_XDP, bytes - reply->tail_bytes,
                                             reply->tail, reply->tail_bytes, MAX_REPLY_TAIL);
}

STAGE int rewrite_at_xdp(struct xdp_md* context, struct work* work) {
    if (!work)
        return XDP_DROP;
    const __u8 kind = work->order.kind;
    /* Only tc can make two packets of one. */
    if ((work->interface_flags & WEIR_INTERFACE_REPLY_AT_TC) || kind == ORDER_RESET_BOTH)
        return issue_ticket(context, work) ? XDP_PASS : END(reply_failed, XDP_DROP);

    const struct packet* packet = &work->packet;
    struct reply* reply = &work->reply;
    if (kind != ORDER_SYN_ACK)
        read_options(context, AT_XDP, work);
    compose_tail(work, kind);
    const __u32 bytes = packet->ip_offset + bare_ip_bytes(packet->family) + segment_bytes(reply);
    if (!(packet->ip_offset == ETH_HLEN ? write_plain_frame(context, work, bytes)
                                        : write_tagged_frame(context, work, bytes)))
        return END(reply_failed, XDP_DROP);
    return goes_back(kind) ? XDP_TX : XDP_PASS;
}
