/*
 * Where copies are kept. Nearly every request needs a block for a moment, and one that is allocated
 * on one CPU and freed on another costs more than all else in it. So a small pool comes first.
 *
 * All of this needs the flow's lock.
 */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "conntrack/buffers.h"
#include "conntrack/flow.h"
#include "weir/buffers.h"
#include "weir/layout.h"

/* With the kernel's own header, a block just fits in 2 KiB. */
#define BLOCK_WORDS 27
#define BLOCK_BYTES (BLOCK_WORDS * 64)
#define BLOCK_KIB 2
#define MAX_BLOCKS (WEIR_BUFFERS_WITH_RESERVE_KIB / BLOCK_KIB)
#define POOL_SETS 72
#define POOL_WAYS 7

struct block {
    __u64 present[BLOCK_WORDS]; /* A bit for each byte. */
    __u8 bytes[BLOCK_BYTES];
};

struct pool_set {
    __u64 keys[POOL_WAYS]; /* Zero if the way is free. */
    __u64 spilled;         /* How many blocks its flows have in spilled_blocks. */
    struct block blocks[POOL_WAYS];
} __attribute__((aligned(64)));

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE); /* Aligns it. */
    __uint(max_entries, POOL_SETS);
    __type(key, __u32);
    __type(value, struct pool_set);
} block_pool SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_BLOCKS);
    __type(key, __u64);
    __type(value, struct block);
} spilled_blocks SEC(".maps");

static const struct block BLANK_BLOCK;

/* A stream is cut into blocks at fixed sequence numbers. A key is odd, as the flow's hash is. */
static __always_inline __u64 block_key_of(__u64 flow_hash, __u32 seq) {
    return flow_hash ^ (seq - seq % BLOCK_BYTES);
}

static __always_inline struct pool_set* pool_set_of(__u64 key) {
    return lookup_index(&block_pool, set_of(key, POOL_SETS));
}

/* The first way with this key, or POOL_WAYS. */
static __always_inline __u64 pool_way_of(const struct pool_set* set, __u64 key) {
    __u64 found = POOL_WAYS;
#pragma unroll
    for (__u64 way = 0; way < POOL_WAYS; way++) {
        if (READ_ONCE(set->keys[way]) == key) {
            found = way;
            break;
        }
    }
    barrier_var(found);
    return found;
}

static __always_inline struct block* find_block_in(struct pool_set* set, __u64 key) {
    const __u64 way = pool_way_of(set, key);
    return barrier_ptr(way < POOL_WAYS           ? &set->blocks[way]
                       : READ_ONCE(set->spilled) ? bpf_map_lookup_elem(&spilled_blocks, &key)
                                                 : NULL);
}

static __always_inline struct block* find_block(__u64 key) {
    struct pool_set* set = pool_set_of(key);
    return barrier_ptr(set ? find_block_in(set, key) : NULL);
}

/* Finds the block, or makes an empty one. Null if there is no room. */
static __always_inline struct block* claim_block(const struct flow* flow, __u32 seq) {
    const __u64 key = block_key_of(flow->hash, seq);
    struct pool_set* set = pool_set_of(key);
    struct block* block = set ? find_block_in(set, key) : NULL;
    if (!set || block)
        return barrier_ptr(block);
    const __u64 way = pool_way_of(set, 0);
    if (way < POOL_WAYS && !__sync_val_compare_and_swap(&set->keys[way], 0, key)) {
        block = &set->blocks[way];
        __builtin_memset(block->present, 0, sizeof(block->present));
        return block;
    }
    if (add_buffer(&spilled_blocks, &key, &BLANK_BLOCK, flow, BLOCK_KIB))
        __sync_fetch_and_add(&set->spilled, 1);
    return bpf_map_lookup_elem(&spilled_blocks, &key);
}

static __always_inline void free_block(const struct flow* flow, __u32 seq) {
    const __u64 key = block_key_of(flow->hash, seq);
    struct pool_set* set = pool_set_of(key);
    if (!set)
        return;
    const __u64 way = pool_way_of(set, key);
    if (way < POOL_WAYS)
        weir_store_in_order(&set->keys[way], 0);
    else if (READ_ONCE(set->spilled) && drop_buffer(&spilled_blocks, &key, flow, BLOCK_KIB))
        __sync_fetch_and_add(&set->spilled, -1);
}
