/* The table of proved connections. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "base/lock.h"
#include "conntrack/awaited_responses.h"
#include "conntrack/copies.h"
#include "conntrack/evictions.h"
#include "conntrack/flow.h"
#include "conntrack/flow_index.h"
#include "conntrack/flow_state.h"
#include "conntrack/handshakes.h"
#include "conntrack/partial_heads.h"
#include "http/framer.h"
#include "weir/layout.h"

/*
 * Flows that have ended are evicted first, then those of a source that has more than its share.
 * Then those that can be resumed go before the others, each oldest first.
 */
#define EVICTION_CLASS_LEAD_S 3600

struct flow_set {
    struct flow ways[FLOW_WAYS];
};

/* For adding a flow. By set. It is taken before a flow's own lock. */
#define FLOW_SET_LOCKS 1024
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, FLOW_SET_LOCKS);
    __type(key, __u32);
    __type(value, __u64);
} flow_set_locks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* Aligns it. */
    __uint(max_entries, 1);            /* The loader sizes it. */
    __type(key, __u32);
    __type(value, struct flow_set);
} flows SEC(".maps");

static __always_inline struct flow* find_flow(__u64 hash) {
    const struct flow_index* index = flow_index_of(hash);
    struct flow_set* set = lookup_index(&flows, set_of(hash, settings.flow_sets));
    if (!index || !set)
        return NULL;
    __u64 found = FLOW_WAYS;
#pragma unroll
    for (__u32 way = 0; way < FLOW_WAYS; way++) {
        if (index->tags[way] == (__u16)hash && set->ways[way].hash == hash) {
            found = way;
            break;
        }
    }
    barrier_var(found);
    return barrier_ptr(found < FLOW_WAYS ? &set->ways[found] : NULL);
}

/* False if the flow was evicted meanwhile, or its lock could not be had. */
static __always_inline bool lock_flow(struct flow* flow, __u64 hash) {
    if (!lock_word(&flow->lock))
        return COUNTED(table_busy, false);
    if (likely(READ_ONCE(flow->hash) == hash))
        return true;
    unlock_word(&flow->lock);
    return false;
}

static __always_inline void unlock_flow(struct flow* flow) { unlock_word(&flow->lock); }

/* Frees what the flow holds in other maps. */
__noinline int release_buffers(struct flow* flow) {
    if (!flow)
        return 0;
    if (flow->client.flags & CLIENT_PARTIAL_HEAD)
        drop_partial_head(flow);
    flow->client.flags &= ~CLIENT_PARTIAL_HEAD;
    if (flow->server.flags & SERVER_AWAITED)
        drop_awaited(flow);
    release_copies(flow);
    return 0;
}

/* Needs its lock. */
static __always_inline void forget_flow(struct flow* flow) {
    release_buffers(flow);
    flow->hash = 0;
    flow->seen_s = 0;
}

static __always_inline bool flow_has_ended(const struct flow* flow) {
    return !flow->hash || has_ended(&flow->state);
}

/* Forgets a flow whose connection may go on. Needs its lock. */
__noinline int evict_flow(struct flow* flow, __u64 now_ns) {
    if (!flow || !flow->hash)
        return 0;
    if (!has_ended(&flow->state))
        COUNT(flow_evicted);
    /* A SYN cookie can open a closed connection again, for as long as it is good. */
    if (flow->state.closure != FLOW_SAW_SERVER_FIN ||
        weir_coarse(now_ns) <= flow->seen_s + HANDSHAKE_LIFE_S)
        mark_eviction(flow->hash, now_ns);
    if (!can_resume(flow))
        add_tombstone(flow->hash, flow->source_tag, now_ns);
    forget_flow(flow);
    return 0;
}

#define NO_SOURCE (-1)

/* The tag of the source that has more than half of the set's ways, by Boyer and Moore's vote. */
__noinline int find_crowding_source(const struct flow_set* set) {
    if (!set)
        return NO_SOURCE;
    __u64 leader = 0;
    __u64 lead = 0;
    for (__u32 way = 0; way < FLOW_WAYS; way++) {
        const __u64 tag = set->ways[way].source_tag;
        leader ^= (leader ^ tag) & ones_if_below(lead, 1);
        lead += (ones_if_below(leader ^ tag, 1) & 2) - 1;
    }
    __u64 held = 0;
    for (__u32 way = 0; way < FLOW_WAYS; way++)
        held -= ones_if_below(leader ^ READ_ONCE(set->ways[way].source_tag), 1);
    return held > FLOW_WAYS / 2 ? (int)leader : NO_SOURCE;
}

/* Of one that has not ended. The lowest is evicted first. */
__noinline __u64 flow_worth(const struct flow* flow, int crowding_source) {
    if (!flow)
        return 0;
    const __u64 class = (can_resume(flow) && !(flow->server.flags & SERVER_AWAITED) ? 1 : 2) +
                        (flow->source_tag == crowding_source ? 0 : 2);
    return flow->seen_s + class * EVICTION_CLASS_LEAD_S;
}

__noinline int choose_flow_way(const struct flow_set* set) {
    const int crowding_source = find_crowding_source(set);
    __u64 best = ~0ULL;
    for (__u32 way = 0; set && way < FLOW_WAYS; way++) {
        const struct flow* flow = &set->ways[way];
        const __u64 worth = flow_has_ended(flow) ? flow->seen_s : flow_worth(flow, crowding_source);
        best = min_u64(best, worth * FLOW_WAYS + way);
    }
    return (int)(best % FLOW_WAYS);
}

/* Where a flow begins. */
struct flow_origin {
    __u32 client_next;
    __u32 server_next;
    __u16 source_tag;
    __u8 event; /* ON_HANDSHAKE, ON_RESUME or ON_PICK_UP. */
    __u8 redirect;
};

/* Needs its lock, and keeps it. */
static __always_inline void start_flow(struct flow* flow, const struct flow_origin* origin,
                                       __u64 now_ns) {
    __builtin_memset(&flow->client, 0, sizeof(*flow) - offsetof(struct flow, client));
    flow_transition(&flow->state, origin->event);
    flow->client.next = flow->server.acked = origin->client_next;
    flow->copies_end = origin->client_next;
    flow->server.next = flow->client.turn_seq = flow->server.client_acked = origin->server_next;
    flow->client.flags = origin->event == ON_HANDSHAKE ? 0 : CLIENT_PICKED_UP;
    flow->server.may_owe = origin->event == ON_HANDSHAKE ? 0 : DEEPEST_PIPELINE;
    flow->server.framer.state = HTTP_RESPONSE_START;
    flow->server.framer.flags = HTTP_IS_RESPONSE;
    flow->seen_s = weir_coarse(now_ns);
    flow->source_tag = origin->source_tag;
    flow->redirect = origin->redirect;
    flow->flags = origin->event == ON_HANDSHAKE ? FLOW_UNCONFIRMED : 0;
    if (origin->event == ON_RESUME)
        flow->flags |= FLOW_FIN_UNSEEN;
}

/* Does nothing if another CPU has just made it. */
__noinline int create_flow(__u64 hash, const struct flow_origin* origin, __u64 now_ns) {
    const __u32 place = set_of(hash, settings.flow_sets);
    struct flow_set* set = lookup_index(&flows, place);
    struct flow_index* index = lookup_index(&flow_indexes, place);
    __u64* lock = lookup_index(&flow_set_locks, place % FLOW_SET_LOCKS);
    if (!origin || !set || !index || !lock || !lock_word(lock))
        return 0;
    __u64 way = find_flow(hash) ? FLOW_WAYS : choose_flow_way(set);
    barrier_var(way);
    if (way < FLOW_WAYS && lock_word(&set->ways[way].lock)) {
        struct flow* flow = &set->ways[way];
        if (flow->hash)
            evict_flow(flow, now_ns);
        start_flow(flow, origin, now_ns);
        flow->hash = hash;
        index->tags[way] = hash;
        unlock_flow(flow);
    }
    unlock_word(lock);
    return 0;
}
