/* Reads the flows and handshakes of version 0.1.0, so that an upgrade from it loses none. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/handshakes.h"
#include "http/framer.h"

struct layout_1_flow {
    __u64 hash;
    __u64 lock;
    struct {
        struct http_framer framer;
        __u32 next;
        __u32 turn_seq;
        __u16 requests;
        enum __attribute__((packed)) {
            LAYOUT_1_FRAMED,
            LAYOUT_1_OUT_OF_SYNC,
            LAYOUT_1_OPAQUE
        } mode;
        __u8 flags;
    } client;
    struct {
        struct http_framer framer;
        __u32 next;
        __u32 acked;
        __u16 responses;
        __u8 flags;
    } server;
    __u64 refused_until_ns;
    __u32 refused_seq;
    __u32 refused_generation;
    __u32 client_acked;
    __u32 seen_s;
    __u16 status;
    __u16 ruleset;
    enum __attribute__((packed)) { LAYOUT_1_OPEN, LAYOUT_1_ANSWERED, LAYOUT_1_RESET } fate;
    __u8 redirect;
    __u8 reset_due;
};
_Static_assert(sizeof(struct layout_1_flow) == sizeof(struct flow), "both are read from one map");

/* The flags below these mean what they do now. */
#define LAYOUT_1_SERVER_CLOSED (1 << 5)
#define LAYOUT_1_SERVER_SENT_FIN (1 << 6)

/* Makes no call. */
static __always_inline void convert_layout_1_flow(struct flow* flow,
                                                  const struct layout_1_flow* old) {
    flow->hash = old->hash;
    flow->client.framer = old->client.framer;
    flow->client.next = old->client.next;
    flow->client.turn_seq = old->client.turn_seq;
    flow->client.refused_seq = old->refused_seq;
    flow->client.requests = old->client.requests;
    flow->client.flags = old->client.flags & ~(CLIENT_PARTIAL_HEAD | CLIENT_OVERDRAWN);
    flow->server.framer = old->server.framer;
    flow->server.next = old->server.next;
    flow->server.acked = flow->copies_end = old->server.acked;
    flow->server.client_acked = old->client_acked;
    flow->server.responses = old->server.responses;
    flow->server.flags = old->server.flags & (LAYOUT_1_SERVER_CLOSED - 1);
    flow->refused_until_ns = old->refused_until_ns;
    flow->refused_generation = old->refused_generation;
    flow->seen_s = old->seen_s;
    flow->status = old->status;
    flow->redirect = old->redirect;
    flow->flags = old->reset_due ? FLOW_RESET_DUE : 0;

    /* A head that is half read stays behind, so its flow is joined at its next request. */
    const bool is_joined =
        old->fate == LAYOUT_1_OPEN &&
        (old->client.mode == LAYOUT_1_OUT_OF_SYNC || (old->client.flags & CLIENT_PARTIAL_HEAD));
    flow->client.flags |= is_joined ? CLIENT_PICKED_UP : 0;
    flow->server.may_owe = is_joined ? DEEPEST_PIPELINE : 0;
    flow_transition(&flow->state, is_joined ? ON_PICK_UP : ON_HANDSHAKE);
    if (old->fate != LAYOUT_1_OPEN)
        flow_transition(&flow->state, old->fate == LAYOUT_1_ANSWERED ? ON_ANSWER_SENT : ON_ABORT);
    else if (old->client.mode == LAYOUT_1_OPAQUE)
        flow_transition(&flow->state, ON_TUNNEL);
    if (old->server.flags & LAYOUT_1_SERVER_CLOSED)
        flow_transition(&flow->state, old->server.flags & LAYOUT_1_SERVER_SENT_FIN ? ON_SERVER_FIN
                                                                                   : ON_RESET_SEEN);
}

struct layout_1_handshake_set {
    struct layout_1_handshake {
        __u64 hash;
        __u32 client_isn;
        __u32 server_isn;
        __u32 seen_s;
        __u8 flags; /* The first two mean what they do now. */
        __u8 repeats;
    } ways[HANDSHAKE_WAYS];
};

/* It has as many sets as that version's flows. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* The loader gives it that version's table. */
    __type(key, __u32);
    __type(value, struct layout_1_handshake_set);
} layout_1_handshakes SEC(".maps");

__noinline int move_layout_1_handshakes(__u32 previous_set, __u64 now_ns) {
    struct layout_1_handshake_set* set = lookup_index(&layout_1_handshakes, previous_set);
    for (__u32 way = 0; set && way < HANDSHAKE_WAYS; way++) {
        struct layout_1_handshake* old = &set->ways[way];
        const __u8 flags = old->flags & (HANDSHAKE_SYN_PASSED | HANDSHAKE_ANSWERED);
        struct handshake* handshake =
            flags && !find_handshake(old->hash) ? claim_handshake(old->hash, now_ns) : NULL;
        if (!handshake)
            continue;
        handshake->client_isn = old->client_isn;
        handshake->server_isn = old->server_isn;
        handshake->flags = flags;
        old->flags = 0;
    }
    return 0;
}
