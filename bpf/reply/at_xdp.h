/* Carries out a reply action in the driver, or hands it to tc. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "parse/frame_bytes.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "parse/tcp_options.h"
#include "reply/action.h"
#include "reply/compose.h"
#include "reply/tokens.h"
#include "reply/unfragment.h"
#include "weir/layout.h"

/*
 * Most drivers leave room at the head, and some only at the tail. Not all of them survive a change
 * to a frame of several buffers. If this fails, the frame is as it was.
 */
static __always_inline bool resize_frame(struct xdp_md* xdp, __u32 bytes) {
    const __u32 present = bpf_xdp_get_buff_len(xdp);
    const int growth = (int)(bytes - present);
    if (unlikely(is_multi_buffer(xdp, present)))
        return false;
    return !growth || (growth > 0 && !bpf_xdp_adjust_head(xdp, -growth)) ||
           !bpf_xdp_adjust_tail(xdp, growth);
}

/* For a frame with VLAN tags, whose link header has no fixed length. */
__noinline int write_tagged_frame(struct xdp_md* xdp, struct composer* composer,
                                  const struct packet* packet, const struct reply_action* action,
                                  __u32 bytes) {
    if (!composer || !packet || !action)
        return false;
    const __u32 link_bytes = packet->ip_offset;
    if (!load_bytes(xdp, AT_XDP, 0, composer->link, link_bytes, MAX_LINK_BYTES))
        return false;
    if (goes_back(action->kind))
        swap_link_addresses((struct ethhdr*)composer->link);
    compose_headers(&composer->ip, &composer->tcp, packet->family, composer, packet, action);
    return resize_frame(xdp, bytes) &&
           store_bytes(xdp, AT_XDP, 0, composer->link, link_bytes, MAX_LINK_BYTES) &&
           store_composed(xdp, AT_XDP, composer, packet);
}

/* Writes the headers in place, which spares three helper calls. */
static __always_inline bool write_plain_frame(struct xdp_md* xdp, struct composer* composer,
                                              const struct packet* packet,
                                              const struct reply_action* action, __u32 bytes) {
    struct ethhdr* link = (void*)(long)xdp->data;
    if ((void*)(link + 1) > (void*)(long)xdp->data_end)
        return false;
    /* Each word holds an address, and the two bytes that follow it. */
    const __u64 destination = load64(link->h_dest);
    const __u64 source = load64(link->h_source);
    if (!resize_frame(xdp, bytes))
        return false;
    link = (void*)(long)xdp->data;
    const void* end = (void*)(long)xdp->data_end;
    void* ip = link + 1;
    struct tcphdr* tcp = ip + sizeof(struct iphdr);
    if ((void*)(tcp + 1) > end)
        return false;
    const bool back = goes_back(action->kind);
    const __u64 address_bits = (1ULL << 8 * ETH_ALEN) - 1;
    *(unaligned64*)link->h_dest = back ? source : destination;
    *(unaligned64*)link->h_source =
        back ? (destination & address_bits) | (source & ~address_bits) : source;

    if (packet->family == WEIR_IPV4) {
        compose_headers(ip, tcp, WEIR_IPV4, composer, packet, action);
    } else {
        tcp = ip + sizeof(struct ipv6hdr);
        if ((void*)(tcp + 1) > end)
            return false;
        compose_headers(ip, tcp, WEIR_IPV6, composer, packet, action);
    }
    void* tail = tcp + 1;
    if (composer->tail_bytes == TCPOLEN_MSS && tail + TCPOLEN_MSS <= end) {
        put32(tail, load32(composer->tail));
        return true;
    }
    return !composer->tail_bytes ||
           store_bytes(xdp, AT_XDP, bytes - composer->tail_bytes, composer->tail,
                       composer->tail_bytes, MAX_REPLY_TAIL);
}

static __always_inline bool write_frame(struct xdp_md* xdp, struct composer* composer,
                                        const struct packet* packet,
                                        const struct reply_action* action) {
    if (!answers_syn(action))
        read_options(xdp, AT_XDP, packet, &composer->options);
    compose_tail(composer, action, action->kind);
    const __u32 bytes =
        packet->ip_offset + ip_header_bytes(packet->family) + segment_bytes(composer);
    return packet->ip_offset == ETH_HLEN ? write_plain_frame(xdp, composer, packet, action, bytes)
                                         : write_tagged_frame(xdp, composer, packet, action, bytes);
}

__noinline int rewrite_at_xdp(struct xdp_md* xdp, struct composer* composer,
                              const struct packet* packet, const struct reply_action* action,
                              int replies_at_tc) {
    if (!composer || !packet || !action)
        return XDP_DROP;
    const __u8 kind = action->kind;
    if (kind == REPLY_UNFRAGMENT)
        return unfragment(xdp, composer, packet) ? XDP_PASS : COUNTED(reply_failed, XDP_DROP);
    /* Only tc can make two packets of one, or find room where the driver left none. */
    if (!replies_at_tc && kind != REPLY_RESET_BOTH && write_frame(xdp, composer, packet, action))
        return goes_back(kind) ? XDP_TX : XDP_PASS;
    return issue_token(xdp, packet, action, composer->tokens_issued++)
               ? XDP_PASS
               : COUNTED(reply_failed, XDP_DROP);
}
