/*
 * Carries out an order at tc ingress. In generic mode a packet may still await its checksum, which
 * is then finished where the request's TCP header was. Only tc's helpers know whether it does.
 */
#pragma once

#include <linux/pkt_cls.h>

#include "compose.h"
#include "tally.h"

#define TCP_CHECKSUM_OFFSET 16

/* Lets weir's egress program tell weir's own replies from the server's packets. */
#define REPLY_MARK 0x77656972 /* "weir" */

INLINE bool resize_skb(struct __sk_buff* context, struct packet* packet, __u32 bytes) {
    /* Drops options and extensions, and leaves the TCP header where it is in memory. */
    const int extra =
        (int)(packet->transport_offset - packet->ip_offset - bare_ip_bytes(packet->family));
    if (extra && bpf_skb_adjust_room(context, -extra, BPF_ADJ_ROOM_NET, BPF_F_ADJ_ROOM_FIXED_GSO))
        return false;
    packet->transport_offset -= extra;
    /* Only a change of length makes the kernel forget a sum that the NIC took of the old bytes. */
    if (context->len == bytes && bpf_skb_change_tail(context, bytes + 1, 0))
        return false;
    return bpf_skb_change_tail(context, bytes, 0) == 0;
}

STAGE int write_skb(struct __sk_buff* context, struct work* work, enum order_kind kind) {
    if (!work)
        return false;
    struct packet* packet = &work->packet;
    struct reply* reply = &work->reply;
    compose_tail(work, kind);
    const __u16 pseudo_sum = fold(compose_ip(work, goes_back(kind), packet->family, reply->ip));
    const __u16 segment_sum = fold(compose_tcp(work, kind, reply->tcp));
    const __u32 tcp_offset = packet->ip_offset + bare_ip_bytes(packet->family);
    const __u32 checksum = tcp_offset + TCP_CHECKSUM_OFFSET;
    /* The kernel skips the second sum in a packet whose checksum it will finish itself. */
    return resize_skb(context, packet, tcp_offset + segment_bytes(reply)) &&
           store_composed(context, AT_TC, work) &&
           !bpf_l4_csum_replace(context, checksum, 0, pseudo_sum, BPF_F_PSEUDO_HDR) &&
           !bpf_l4_csum_replace(context, checksum, 0, segment_sum, 0);
}

INLINE bool turn_round(struct __sk_buff* context, struct work* work) {
    __u8* link = work->reply.link;
    if (work->interface_flags & WEIR_INTERFACE_RAW_IP)
        return true;
    if (bpf_skb_load_bytes(context, 0, link, 2 * ETH_ALEN))
        return false;
    swap_link_addresses(link);
    return bpf_skb_store_bytes(context, 0, link, 2 * ETH_ALEN, 0) == 0;
}

INLINE int rewrite_at_tc(struct __sk_buff* context, struct work* work) {
    const __u8 kind = work->order.kind;
    const __u32 mark = context->mark;
    read_options(context, AT_TC, work);
    if (goes_back(kind) || kind == ORDER_RESET_BOTH) {
        if (!write_skb(context, work, goes_back(kind) ? kind : ORDER_RESET_CLIENT) ||
            !turn_round(context, work))
            return END(reply_failed, TC_ACT_SHOT);
        context->mark = REPLY_MARK;
        if (goes_back(kind))
            return (int)bpf_redirect(context->ifindex, 0);
        bpf_clone_redirect(context, context->ifindex, 0);
        context->mark = mark;
        if (!turn_round(context, work))
            return END(reply_failed, TC_ACT_SHOT);
    }
    return write_skb(context, work, kind) ? TC_ACT_UNSPEC : END(reply_failed, TC_ACT_SHOT);
}
