/*
 * Hands connections that are turned away to the responder. XDP cannot know whether a SYN will reach
 * sk_lookup, so sk_lookup marks those that it took, and the others get the driver's answer.
 */
#pragma once

#include "from_client.h"
#include "turn_away.h"
#include "weir/responder.h"

#define RESPONDER_ENTRIES 4096

/* By family. A listener leaves when it is closed, or when the responder is full. */
struct {
    __uint(type, BPF_MAP_TYPE_SOCKMAP);
    __uint(max_entries, 2);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u64));
} listeners SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, RESPONDER_ENTRIES);
    __type(key, struct weir_responder_source);
    __type(value, __u8);
} full_sources SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, RESPONDER_ENTRIES);
    __type(key, struct weir_connection);
    __type(value, struct weir_refusal);
} refusals SEC(".maps");

STAGE int try_to_hand_over(struct work* work) {
    struct bpf_sock* listener = work ? element(&listeners, work->packet.family) : NULL;
    if (!listener)
        return false;
    bpf_sk_release(listener);
    const struct weir_responder_source source = {work->packet.source.words[0], work->packet.family};
    struct handshake* handshake =
        bpf_map_lookup_elem(&full_sources, &source) ? NULL : claim_handshake(work);
    if (!handshake)
        return false;
    /* A repeated SYN does not reach sk_lookup again, but its socket may be gone by now. */
    handshake->flags = (handshake->flags & HANDSHAKE_ANSWERED) | HANDSHAKE_OFFERED;
    return true;
}

STAGE int tell_responder(struct work* work) {
    if (!work)
        return 0;
    const struct packet* packet = &work->packet;
    const struct weir_connection connection = {packet->source, packet->destination,
                                               packet->source_port, packet->destination_port,
                                               packet->family};
    const struct weir_refusal refusal = {work->refusal.until_ns, work->refusal.status};
    return (int)bpf_map_update_elem(&refusals, &connection, &refusal, BPF_ANY);
}

/* The flow, if this packet's connection was offered to the responder. */
INLINE struct flow* find_offered_flow(struct work* work) {
    struct flow* flow = find_flow(work->flow_hash);
    if (!flow) {
        const struct handshake* handshake = find_handshake(work->flow_hash);
        if (!handshake || !(handshake->flags & HANDSHAKE_OFFERED) || !complete_handshake(work))
            return NULL;
        give_back_syn_ack();
        flow = find_flow(work->flow_hash);
    }
    return unproven(flow && flow->offer ? flow : NULL);
}

INLINE int follow_offered_flow(struct xdp_md* context, struct work* work,
                               struct weir_ruleset* ruleset, struct flow* flow) {
    const struct packet* packet = &work->packet;
    const bool is_taken = flow->offer == OFFER_TAKEN;
    if (flow->fate != FATE_OPEN)
        return follow_refused_flow(work, flow);
    if (!packet->payload_bytes || (is_taken && flow->client.requests))
        return XDP_PASS;
    if (!belongs_to(packet, flow))
        return END(unproved, XDP_DROP);

    const bool is_opaque = starts_opaque(context, packet);
    refuse_turned_away(work, ruleset, true, is_opaque);
    if (is_taken) {
        flow->client.requests = 1;
        tell_responder(work);
        return END(handed_over, XDP_PASS);
    }
    work->reading.client.mode = is_opaque ? FLOW_OPAQUE : FLOW_FRAMED;
    return refuse_segment(work, flow);
}

INLINE __u64 hash_lookup_flow(const struct bpf_sk_lookup* lookup, __u32 family) {
    struct weir_address client = {{lookup->remote_ip4, 0}};
    struct weir_address server = {{lookup->local_ip4, 0}};
    if (family == WEIR_IPV6) {
#pragma unroll
        for (int word = 0; word < 2; word++) {
            client.words[word] = LOAD(lookup->remote_ip6[2 * word]) |
                                 (__u64)LOAD(lookup->remote_ip6[2 * word + 1]) << 32;
            server.words[word] = LOAD(lookup->local_ip6[2 * word]) |
                                 (__u64)LOAD(lookup->local_ip6[2 * word + 1]) << 32;
        }
    }
    return hash_pair(&client, &server, family,
                     (__u32)swap16(LOAD(lookup->remote_port)) << 16 | LOAD(lookup->local_port));
}

#define LINUX_AF_INET6 10

INLINE void steer_to_responder(struct bpf_sk_lookup* lookup) {
    if (lookup->protocol != IPPROTO_TCP)
        return;
    const __u32 family = lookup->family == LINUX_AF_INET6 ? WEIR_IPV6 : WEIR_IPV4;
    const __u64 hash = hash_lookup_flow(lookup, family);
    struct handshake* handshake = find_handshake(hash);
    if (!handshake || !(handshake->flags & HANDSHAKE_OFFERED)) {
        /* With SYN cookies, the last packet of the handshake looks for the listener too. */
        const struct flow* flow = handshake ? NULL : find_flow(hash);
        if (!flow || flow->offer != OFFER_TAKEN || flow_has_ended(flow))
            return;
    }
    struct bpf_sock* listener = element(&listeners, family);
    if (!listener)
        return;
    if (bpf_sk_assign(lookup, listener, 0) == 0 && handshake)
        handshake->flags |= HANDSHAKE_TAKEN;
    bpf_sk_release(listener);
}
