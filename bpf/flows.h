/* The table of proved connections. */
#pragma once

#include "clock.h"
#include "hash.h"
#include "open_heads.h"
#include "set_lock.h"
#include "tally.h"

#define FLOW_WAYS 8

/* A flow that has ended is evicted before an open one that was seen this much earlier. */
#define OPEN_FLOW_LEAD_S 3600

struct flow_set {
    __u32 tags[FLOW_WAYS]; /* Parts of the hashes, so that a search reads one cache line. */
    __u64 lock;            /* For adding a flow. */
    __u64 unused[3];
    struct flow ways[FLOW_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* Aligns it. */
    __uint(max_entries, 1);            /* The loader sizes it. */
    __type(key, __u32);
    __type(value, struct flow_set);
} flows SEC(".maps");

INLINE struct flow* find_in_set(struct flow_set* set, __u64 hash) {
    __u64 found = FLOW_WAYS;
#pragma unroll
    for (__u32 way = 0; way < FLOW_WAYS; way++) {
        if (set->tags[way] == (__u32)hash && set->ways[way].hash == hash) {
            found = way;
            break;
        }
    }
    if (found == FLOW_WAYS)
        return NULL;
    OPAQUE(found);
    return &set->ways[found % FLOW_WAYS];
}

INLINE struct flow* find_flow(__u64 hash) {
    struct flow_set* set = element(&flows, set_of(hash, settings.flow_sets));
    return unproven(set ? find_in_set(set, hash) : NULL);
}

INLINE void close_head(struct flow* flow) {
    if (flow->client.flags & CLIENT_HEAD_OPEN)
        drop_open_head(flow->hash);
}

INLINE void forget_flow(struct flow* flow) {
    close_head(flow);
    flow->hash = 0;
    flow->seen_s = 0;
}

INLINE bool flow_has_ended(const struct flow* flow) {
    return !flow->hash || flow->fate != FATE_OPEN || (flow->server.flags & SERVER_CLOSED);
}

STAGE int choose_flow_way(struct flow_set* set) {
    if (!set)
        return 0;
    __u64 best = ~0ULL;
    for (__u32 way = 0; way < FLOW_WAYS; way++) {
        const struct flow* flow = &set->ways[way];
        const __u64 worth = flow->seen_s + (flow_has_ended(flow) ? 0 : OPEN_FLOW_LEAD_S);
        best = smaller(best, worth * FLOW_WAYS + way);
    }
    return (int)(best % FLOW_WAYS);
}

/* Makes a flow of the two sides in work->reading, unless another CPU just did. */
STAGE int create_flow(struct work* work, enum flow_offer offer) {
    if (!work)
        return 0;
    struct flow_set* set = element(&flows, set_of(work->flow_hash, settings.flow_sets));
    if (!set || !lock_word(&set->lock))
        return 0;
    if (find_in_set(set, work->flow_hash)) {
        unlock_word(&set->lock);
        return 0;
    }
    __u64 way = choose_flow_way(set);
    OPAQUE(way);
    way %= FLOW_WAYS;
    struct flow* flow = &set->ways[way];
    if (!flow_has_ended(flow))
        COUNT(flow_evicted);
    close_head(flow);
    *flow = (struct flow){};
    flow->seen_s = weir_coarse(work->now_ns);
    flow->client = work->reading.client;
    flow->server = work->reading.server;
    flow->client_acked = work->reading.server.next;
    flow->offer = offer;
    /* An exchange, so that no CPU finds the flow before its fields are written. */
    __sync_lock_test_and_set(&flow->hash, work->flow_hash);
    set->tags[way] = work->flow_hash;
    unlock_word(&set->lock);
    return 0;
}

INLINE void start_sides(struct work* work, __u32 client_next, __u32 server_next,
                        enum flow_mode mode) {
    work->reading.client =
        (struct client_side){.next = client_next, .turn_seq = server_next, .mode = mode};
    work->reading.server =
        (struct server_side){.framer = {.state = HTTP_RESPONSE_START, .flags = HTTP_IS_RESPONSE},
                             .next = server_next,
                             .acked = client_next};
}
