/*
 * The claims of a flow's requests whose responses are still to come. All of this needs the flow's
 * lock.
 */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "conntrack/buffers.h"
#include "conntrack/flow.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

#define MAX_AWAITING_FLOWS 65536
#define AWAITED_KIB 1

/* A charge that is due if the request gets one of its rule's `responses`. */
struct claim {
    struct weir_address id;
    __u32 scope;
    __u8 rule;
    __u8 is_counted; /* A request with an ambiguous key makes two claims, and counts once. */
    __u16 request;   /* Its number on its connection. */
};

#define MAX_CLAIMS (2 * WEIR_MAX_RESPONSE_RULES)

/* Oldest first. They go round the arrays. */
struct awaited_responses {
    __u32 first;
    __u32 answered; /* Those before this one have their status. */
    __u32 end;
    __u16 statuses[MAX_CLAIMS];
    struct claim claims[MAX_CLAIMS];
};

/* By flow. Allocated as needed, and freed when the last is answered. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_AWAITING_FLOWS);
    __type(key, __u64);
    __type(value, struct awaited_responses);
} awaited_responses SEC(".maps");

static const struct awaited_responses NONE_AWAITED;

static __always_inline __u64 claim_place(__u64 index) {
    barrier_var(index);
    return index % MAX_CLAIMS;
}

static __always_inline struct awaited_responses* find_awaited(__u64 flow_hash) {
    return bpf_map_lookup_elem(&awaited_responses, &flow_hash);
}

static __always_inline struct awaited_responses* make_awaited(const struct flow* flow) {
    const __u64 flow_hash = flow->hash;
    add_buffer(&awaited_responses, &flow_hash, &NONE_AWAITED, flow, AWAITED_KIB);
    return bpf_map_lookup_elem(&awaited_responses, &flow_hash);
}

static __always_inline void drop_awaited(const struct flow* flow) {
    const __u64 flow_hash = flow->hash;
    drop_buffer(&awaited_responses, &flow_hash, flow, AWAITED_KIB);
}

/* Gives the status to the claims of this request, and of any before it. */
__noinline int note_status(__u64 flow_hash, __u32 request, __u32 status) {
    struct awaited_responses* awaited = find_awaited(flow_hash);
    for (int step = 0; awaited && step < MAX_CLAIMS; step++) {
        const __u32 next = READ_ONCE(awaited->answered);
        if (next == READ_ONCE(awaited->end) ||
            (__s16)(awaited->claims[claim_place(next)].request - request) > 0)
            break;
        awaited->statuses[claim_place(next)] = status;
        awaited->answered = next + 1;
    }
    return 0;
}
