/* Carries out an order in the driver, or hands it to tc. */
#pragma once

#include "compose.h"
#include "tally.h"
#include "tickets.h"

/* The tail often cannot grow at all, and the head always can. */
INLINE bool resize_frame(struct xdp_md* context, __u32 from_bytes, __u32 to_bytes) {
    const int growth = (int)(to_bytes - from_bytes);
    return (growth > 0 ? bpf_xdp_adjust_head(context, -growth)
                       : bpf_xdp_adjust_tail(context, growth)) == 0;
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
    read_options(context, AT_XDP, work);
    compose(work, kind);
    if (!load_bytes(context, AT_XDP, 0, reply->link, packet->ip_offset, MAX_LINK_BYTES))
        return END(reply_failed, XDP_DROP);
    if (goes_back(kind))
        swap_link_addresses(reply->link);
    reply->tcp[4] = (__u16)~fold(reply->pseudo_sum + reply->segment_sum);

    const __u32 bytes = packet->ip_offset + bare_ip_bytes(packet->family) + segment_bytes(reply);
    if (!resize_frame(context, bpf_xdp_get_buff_len(context), bytes) ||
        !store_bytes(context, AT_XDP, 0, reply->link, packet->ip_offset, MAX_LINK_BYTES) ||
        !store_composed(context, AT_XDP, work))
        return END(reply_failed, XDP_DROP);
    return goes_back(kind) ? XDP_TX : XDP_PASS;
}
