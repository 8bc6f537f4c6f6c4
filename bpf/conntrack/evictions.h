/*
 * Remembers that connections were evicted, so that a client gains nothing by causing that. An
 * untracked packet may be of one only if its set is marked. One that weir could not have resumed
 * also leaves a tombstone. Both last for 36 minutes at least.
 */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "conntrack/flow_index.h"
#include "weir/buffers.h"
#include "weir/layout.h"

#define EVICTION_ERA_SHIFT 41
#define TOMBSTONE_BITS 56

/*
 * A Bloom filter for this era and one for the last, each under its era's number. Each source has
 * its own, so a client that fills them harms nobody else.
 */
struct tombstones {
    __u64 by_era[2];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WEIR_SOURCE_TAGS);
    __type(key, __u32);
    __type(value, struct tombstones);
} tombstones SEC(".maps");

/* An IPv6 client is its /64. */
static __always_inline __u16 source_tag_of(const struct weir_address* client) {
    return set_of(absorb(settings.secret[1], client->words[0]), WEIR_SOURCE_TAGS);
}

/* Starts at two, so that the zero of a new table is not the last one. */
static __always_inline __u8 eviction_era(__u64 now_ns) {
    return (now_ns >> EVICTION_ERA_SHIFT) % 254 + 2;
}

static __always_inline bool is_recent_era(__u8 era, __u64 now_ns) {
    return era == eviction_era(now_ns) ||
           era == eviction_era(now_ns - (1ULL << EVICTION_ERA_SHIFT));
}

/* Only the upper half of the hash matters. */
static __always_inline void mark_eviction(__u64 flow_hash, __u64 now_ns) {
    struct flow_index* index = flow_index_of(flow_hash);
    if (index)
        index->eviction_era = eviction_era(now_ns);
}

static __always_inline bool may_have_been_evicted(__u64 flow_hash, __u64 now_ns) {
    const struct flow_index* index = flow_index_of(flow_hash);
    return index && is_recent_era(index->eviction_era, now_ns);
}

static __always_inline __u64 tombstone_of(__u64 flow_hash) {
    __u64 bits = 0;
#pragma unroll
    for (int part = 1; part <= 4; part++)
        bits |= 1ULL << (__u8)(flow_hash >> 8 * part) * TOMBSTONE_BITS / 256;
    return bits;
}

__noinline int add_tombstone(__u64 flow_hash, __u32 source_tag, __u64 now_ns) {
    struct tombstones* filters = lookup_index(&tombstones, source_tag);
    if (!filters)
        return 0;
    const __u64 era = eviction_era(now_ns);
    __u64* filter = era & 1 ? &filters->by_era[1] : &filters->by_era[0];
    const __u64 old = READ_ONCE(*filter);
    if (old >> TOMBSTONE_BITS != era)
        __sync_val_compare_and_swap(filter, old, era << TOMBSTONE_BITS);
    __sync_fetch_and_or(filter, tombstone_of(flow_hash));
    return 0;
}

static __always_inline bool has_tombstone(__u64 flow_hash, __u32 source_tag, __u64 now_ns) {
    const struct tombstones* filters = lookup_index(&tombstones, source_tag);
    const __u64 bits = tombstone_of(flow_hash);
    for (int index = 0; filters && index < 2; index++)
        if ((filters->by_era[index] & bits) == bits &&
            is_recent_era(filters->by_era[index] >> TOMBSTONE_BITS, now_ns))
            return true;
    return false;
}
