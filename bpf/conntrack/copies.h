/*
 * Copies of a client's bytes that the server has not acknowledged. It may have discarded them, so
 * what is sent in their place must be the same. And it cannot act on bytes beyond a hole, so those
 * may pass, and be framed from their copy when the hole is filled.
 *
 * All of this needs the flow's lock.
 */
#pragma once

#include "base/bits.h"
#include "base/compiler.h"
#include "base/kernel.h"
#include "conntrack/blocks.h"
#include "conntrack/flow.h"
#include "http/text.h"
#include "parse/frame_bytes.h"
#include "weir/layout.h"

/* How far beyond the server's acknowledgement one flow can have copies. */
#define COPY_WINDOW (1U << 20)
#define MAX_COPY_STEPS (1 << 16)

/* The last block before the numbers wrap is a short one. */
static __always_inline __u32 left_in_block(__u32 seq) {
    return min_u64(BLOCK_BYTES - seq % BLOCK_BYTES, (1ULL << 32) - seq);
}

static __always_inline __u64 present_word(const struct block* block, __u64 word) {
    barrier_var(word);
    return word < BLOCK_WORDS ? block->present[word] : 0;
}

/* The bytes copied from `seq` on, in its block. If negative, how far on the next could be. */
__noinline int copied_run(__u64 flow_hash, __u32 seq) {
    const struct block* block = find_block(block_key_of(flow_hash, seq));
    if (!block)
        return -(int)left_in_block(seq);
    const __u32 offset = seq % BLOCK_BYTES;
    __u64 word = offset / 64;
    const __u64 first = present_word(block, word) >> offset % 64;
    const __u64 is_copied = -(first & 1);
    __u64 others = (first ^ is_copied) << offset % 64;
    for (int step = 1; step < BLOCK_WORDS && !others && word + 1 < BLOCK_WORDS; step++)
        others = present_word(block, ++word) ^ is_copied;
    const int run =
        min_u64(others ? word * 64 + lowest_bit(others) - offset : BLOCK_BYTES, left_in_block(seq));
    return is_copied ? run : -run;
}

/* Reads bytes that copied_run has found. */
__noinline int load_copy(__u64 flow_hash, __u32 seq, struct http_text* text, __u64 bytes) {
    struct block* block = find_block(block_key_of(flow_hash, seq));
    if (!block || !text || !bound_length(&bytes, TEXT_BYTES))
        return false;
    /* The verifier cannot bound an offset and a length together. A dynptr checks as it runs. */
    struct bpf_dynptr stored;
    bpf_dynptr_from_mem(block->bytes, BLOCK_BYTES, 0, &stored);
    return !bpf_dynptr_read(text->bytes, bytes, &stored, seq % BLOCK_BYTES, 0);
}

__noinline int mark_present(struct block* block, __u32 from, __u32 to) {
    __u64 bits = ~0ULL << from % 64;
    for (__u64 step = 0, word = from / 64; block && step <= TEXT_BYTES / 64; step++, word++) {
        const bool is_last = to <= word * 64 + 64;
        __u64 at = word;
        barrier_var(at);
        if (at < BLOCK_WORDS)
            block->present[at] |= is_last ? bits & ~0ULL >> -to % 64 : bits;
        if (is_last)
            break;
        bits = ~0ULL;
    }
    return 0;
}

/* The bytes must lie in one block. Returns whether there was room. */
__noinline int store_copy(const struct flow* flow, __u32 seq, struct http_text* text, __u64 bytes) {
    struct block* block = flow ? claim_block(flow, seq) : NULL;
    const __u32 offset = seq % BLOCK_BYTES;
    if (!block || !text || !bytes)
        return false;
    mark_present(block, offset, offset + bytes);
    if (!bound_length(&bytes, TEXT_BYTES))
        return false;
    struct bpf_dynptr stored;
    bpf_dynptr_from_mem(block->bytes, BLOCK_BYTES, 0, &stored);
    return !bpf_dynptr_write(&stored, offset, text->bytes, bytes, 0);
}

struct block_loop {
    const struct flow* flow;
    __u32 seq;
    __u32 end;
};

static long delete_block(__u64 step, struct block_loop* loop) {
    if (!before(loop->seq, loop->end))
        return LOOP_BREAK;
    free_block(loop->flow, loop->seq);
    loop->seq += left_in_block(loop->seq);
    return loop_result(before(loop->seq, loop->end) ? LOOP_CONTINUE : LOOP_BREAK);
}

/* Deletes every block that has a byte in this span. */
__noinline int delete_blocks(const struct flow* flow, __u32 seq, __u32 end) {
    if (!flow)
        return 0;
    struct block_loop loop = {flow, seq, end};
    return (int)bpf_loop(MAX_COPY_STEPS, delete_block, &loop, 0);
}

static __always_inline void release_copies(struct flow* flow) {
    if (!is_settled(flow))
        delete_blocks(flow, flow->server.acked, flow->copies_end);
    flow->copies_end = flow->server.acked;
}

/* Moves the server's acknowledgement on, and frees the copies behind it. */
static __always_inline void acknowledge_copies(struct flow* flow, __u32 ack) {
    if (!is_settled(flow))
        delete_blocks(flow, flow->server.acked,
                      before(ack, flow->copies_end) ? ack - ack % BLOCK_BYTES : flow->copies_end);
    flow->server.acked = ack;
    flow->copies_end = later_of(flow->copies_end, ack);
}

static long follow_run(__u64 step, struct block_loop* loop) {
    const int run = before(loop->seq, loop->end) ? copied_run(loop->flow->hash, loop->seq) : 0;
    if (run <= 0)
        return LOOP_BREAK;
    loop->seq += run;
    return LOOP_CONTINUE;
}

/* The first byte from `seq` on that has no copy. */
__noinline __u32 end_of_copied_run(const struct flow* flow, __u32 seq) {
    if (!flow)
        return seq;
    struct block_loop loop = {flow, seq, flow->copies_end};
    bpf_loop(MAX_COPY_STEPS, follow_run, &loop, 0);
    return loop.seq;
}
