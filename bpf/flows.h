/* The table of proved connections. */
#pragma once

#include "clock.h"
#include "hash.h"
#include "tally.h"

#define FLOW_WAYS 8

/* A flow that has ended is evicted before an open one that was seen this much earlier. */
#define OPEN_FLOW_LEAD_S 3600
#define FLOW_SPINS 2048

struct flow_set {
    __u64 hashes[FLOW_WAYS]; /* Copies, so that a search reads one cache line. */
    struct flow ways[FLOW_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* Aligns it. */
    __uint(max_entries, 1);            /* The loader sizes it. */
    __type(key, __u32);
    __type(value, struct flow_set);
} flows SEC(".maps");

STAGE int find_flow_way(struct flow_set* set, __u64 hash) {
    if (!set)
        return FLOW_WAYS;
    for (int way = 0; way < FLOW_WAYS; way++)
        if (set->hashes[way] == hash)
            return way;
    return FLOW_WAYS;
}

INLINE struct flow* find_flow(__u64 hash) {
    struct flow_set* set = element(&flows, set_of(hash, settings.flow_sets));
    if (!set)
        return NULL;
    __u64 way = find_flow_way(set, hash);
    OPAQUE(way);
    return unproven(way < FLOW_WAYS && set->ways[way].hash == hash ? &set->ways[way] : NULL);
}

INLINE void forget_flow(struct flow* flow) {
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
STAGE int create_flow(struct work* work) {
    if (!work)
        return 0;
    const __u32 index = set_of(work->flow_hash, settings.flow_sets);
    struct flow_set* set = element(&flows, index);
    struct lock* lock = lock_of_set(index);
    if (!set || !lock)
        return 0;
    __u64 way = find_flow_way(set, work->flow_hash);
    if (way >= FLOW_WAYS)
        way = choose_flow_way(set);
    OPAQUE(way);
    way %= FLOW_WAYS;
    struct flow* flow = &set->ways[way];

    bpf_spin_lock(&lock->spin);
    for (int each = 0; each < FLOW_WAYS; each++) {
        if (set->hashes[each] == work->flow_hash && set->ways[each].hash == work->flow_hash) {
            bpf_spin_unlock(&lock->spin);
            return 0;
        }
    }
    const bool evicted = !flow_has_ended(flow);
    *flow = (struct flow){};
    flow->seen_s = rough_seconds(work->now_ns);
    flow->client = work->reading.client;
    flow->server = work->reading.server;
    flow->client_acked = work->reading.server.next;
    flow->client_isn = work->reading.client.next - 1;
    /* An exchange, so that no CPU finds the flow before its fields are written. */
    __sync_lock_test_and_set(&flow->hash, work->flow_hash);
    set->hashes[way] = work->flow_hash;
    bpf_spin_unlock(&lock->spin);

    if (evicted)
        COUNT(flow_evicted);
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

struct flow_claim {
    struct flow* flow;
    __u64 held;
};

static long try_to_hold(__u64 attempt, struct flow_claim* claim) {
    claim->held = __sync_val_compare_and_swap(&claim->flow->busy, 0, 1) == 0;
    return loop_result((long)claim->held);
}

/* Not a spin lock, because no helper may be called under one. A flow is rarely on two CPUs. */
INLINE bool hold_flow(struct flow* flow) {
    if (__sync_val_compare_and_swap(&flow->busy, 0, 1) == 0)
        return true;
    struct flow_claim claim = {flow, 0};
    bpf_loop(FLOW_SPINS, try_to_hold, &claim, 0);
    return claim.held;
}

INLINE void release_flow(struct flow* flow) { __sync_lock_test_and_set(&flow->busy, 0); }
