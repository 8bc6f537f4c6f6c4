/* Allocates and frees a flow's entries in other maps, and counts them against its source. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/flow.h"
#include "weir/buffers.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_buffers);
} buffers SEC(".maps");

static __always_inline __u32* held_by(struct weir_buffers* held, const struct flow* flow) {
    __u64 tag = flow->source_tag;
    barrier_var(tag);
    return &held->by_source[tag % WEIR_SOURCE_TAGS];
}

__noinline int is_within_share(const struct flow* flow, int is_in_order) {
    struct weir_buffers* held = lookup_single(&buffers);
    if (!flow || !held)
        return true;
    const __u32 share = weir_share_of(held, is_in_order);
    /* The total spares a cache miss. */
    return held->total < share || *held_by(held, flow) < share;
}

static __always_inline bool are_buffers_full(bool may_use_reserve) {
    const struct weir_buffers* held = lookup_single(&buffers);
    return held &&
           held->total >= (may_use_reserve ? WEIR_BUFFERS_WITH_RESERVE_KIB : WEIR_BUFFERS_KIB);
}

static __always_inline void count_buffer(struct weir_buffers* held, const struct flow* flow,
                                         int kib) {
    __sync_fetch_and_add(&held->total, kib);
    __sync_fetch_and_add(held_by(held, flow), kib);
}

/* Both return whether they did. */
static __always_inline bool add_buffer(void* map, const __u64* key, const void* blank,
                                       const struct flow* flow, const int kib) {
    struct weir_buffers* held = lookup_single(&buffers);
    if (!held || flow->has_no_room)
        return false;
    if (bpf_map_update_elem(map, key, blank, BPF_NOEXIST))
        return COUNTED(buffers_full, false);
    count_buffer(held, flow, kib);
    return true;
}

static __always_inline bool drop_buffer(void* map, const __u64* key, const struct flow* flow,
                                        const int kib) {
    struct weir_buffers* held = lookup_single(&buffers);
    if (!held || bpf_map_delete_elem(map, key))
        return false;
    count_buffer(held, flow, -kib);
    return true;
}
