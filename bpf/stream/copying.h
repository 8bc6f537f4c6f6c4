/* Copies a segment's bytes, and compares them with copies that are there. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "conntrack/copies.h"
#include "conntrack/flow.h"
#include "http/text.h"
#include "parse/frame_bytes.h"
#include "parse/packet.h"
#include "weir/layout.h"

/* A cursor in a span of the segment. */
struct copier {
    __u32 seq;
    __u32 end;
    __u32 seq_to_offset; /* Added to a sequence number, gives the byte's place in the frame. */
    struct http_text sent;
    struct http_text kept;
};

struct copy_loop {
    struct xdp_md* xdp;
    struct copier* copier;
    const struct flow* flow;
};

/* Returns how many of the segment's next `most` bytes it put in `sent`. */
static __always_inline __u32 load_sent(const struct copy_loop* loop, __u32 most) {
    struct copier* copier = loop->copier;
    const __u32 bytes = min_u64(min_u64(most, TEXT_BYTES), copier->end - copier->seq);
    return load_bytes(loop->xdp, AT_XDP, copier->seq + copier->seq_to_offset, copier->sent.bytes,
                      bytes, TEXT_BYTES)
               ? bytes
               : 0;
}

static __always_inline long move_copier(struct copier* copier, __u32 bytes) {
    copier->seq += bytes;
    return loop_result(before(copier->seq, copier->end) ? LOOP_CONTINUE : LOOP_BREAK);
}

static long copy_step(__u64 step, const struct copy_loop* loop) {
    struct copier* copier = loop->copier;
    const __u32 bytes = load_sent(loop, left_in_block(copier->seq));
    return store_copy(loop->flow, copier->seq, &copier->sent, bytes) ? move_copier(copier, bytes)
                                                                     : LOOP_BREAK;
}

__noinline int same_text(struct copier* copier, __u32 bytes) {
    if (!copier)
        return false;
    for (__u32 at = 0; at < TEXT_BYTES; at += 8) {
        const __u64 difference = load64(copier->sent.bytes + at) ^ load64(copier->kept.bytes + at);
        if (at + 8 >= bytes)
            return !(difference << (at + 8 - bytes) * 8 % 64);
        if (difference)
            return false;
    }
    return true;
}

static long compare_step(__u64 step, const struct copy_loop* loop) {
    struct copier* copier = loop->copier;
    const int run = copied_run(loop->flow->hash, copier->seq);
    if (run < 0)
        return move_copier(copier, -run);
    const __u32 bytes = load_sent(loop, run);
    return load_copy(loop->flow->hash, copier->seq, &copier->kept, bytes) &&
                   same_text(copier, bytes)
               ? move_copier(copier, bytes)
               : LOOP_BREAK;
}

static __always_inline void aim_copier(struct copier* copier, const struct packet* packet,
                                       __u32 seq, __u32 end) {

    copier->seq = seq;
    copier->end = end;
    copier->seq_to_offset = packet->payload_offset - packet->seq;
}

/* Whether the segment agrees with every copy that it overlaps. */
__noinline int agrees_with_copies(struct xdp_md* xdp, struct copier* copier,
                                  const struct packet* packet, const struct flow* flow) {
    if (!copier || !packet || !flow)
        return true;
    aim_copier(copier, packet, later_of(packet->seq, flow->server.acked),
               earlier_of(segment_end(packet), flow->copies_end));
    struct copy_loop loop = {xdp, copier, flow};
    if (before(copier->seq, copier->end))
        bpf_loop(MAX_COPY_STEPS, compare_step, &loop, 0);
    return !before(copier->seq, copier->end);
}

/* A span of the stream. */
struct span {
    __u32 seq;
    __u32 end;
};

/*
 * Copies a span of the segment, but for what the server has acknowledged, which nothing would free.
 * Returns whether there was room for all.
 */
__noinline int copy_span(struct xdp_md* xdp, struct copier* copier, const struct packet* packet,
                         struct flow* flow, const struct span* span) {
    if (!copier || !packet || !flow || !span || span->end - flow->server.acked > COPY_WINDOW)
        return false;
    aim_copier(copier, packet, later_of(span->seq, flow->server.acked), span->end);
    flow->copies_end = later_of(flow->copies_end, span->end);
    struct copy_loop loop = {xdp, copier, flow};
    if (before(copier->seq, copier->end))
        bpf_loop(MAX_COPY_STEPS, copy_step, &loop, 0);
    return !before(copier->seq, copier->end);
}
