/*
 * Has a client prove its address, with no state. The challenge is a bare ACK of a cookie, and so of
 * the wrong number. A real client resets it with that number (RFC 9293, 3.10.7.3), and sends its
 * SYN again. A host resets the challenge to a SYN that was forged in its name too, so an answer
 * only lets that SYN through once. It never counts against anybody.
 *
 * It is no SYN-ACK, because Linux's conntrack would take the connection's window scaling from that.
 */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/handshakes.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "reply/action.h"
#include "stream/arrival.h"
#include "weir/counters.h"
#include "weir/digest.h"
#include "weir/layout.h"

#define CHALLENGE_EPOCH_SHIFT 33 /* About 9 s. A cookie is good in its own epoch and the next. */
#define SEQ_HALF (1U << 31)

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_flood);
} floods SEC(".maps");

/* One CPU's challenges. */
struct challenges {
    __u32 second;
    __u32 count;
};

/*
 * 22 bits of MAC, one of time, and the last byte of the SYN's number. The keys are swapped, so that
 * it tells nothing of a SYN cookie.
 */
static __always_inline __u32 challenge_for(__u64 flow_hash, __u64 epoch, __u8 isn) {
    const __u64 mac =
        weir_digest_of(flow_hash + (epoch << 8 | isn) * 2, settings.secret[5], settings.secret[4]);
    return ((mac * 2 + epoch % 2) << 8 | isn) & ~SEQ_HALF;
}

static __always_inline void note_challenge(struct challenges* own, __u32 now_s) {
    if (own->second != now_s)
        *own = (struct challenges){.second = now_s};
    struct weir_flood* flood =
        ++own->count == WEIR_FLOOD_CHALLENGES ? lookup_single(&floods) : NULL;
    if (!flood)
        return;
    if (!flood->seen || flood->seen + WEIR_FLOOD_PAUSE_S < now_s)
        flood->began = now_s;
    flood->seen = now_s;
}

__noinline int challenge(const struct arrival* arrival, struct challenges* own,
                         struct reply_action* action) {
    if (!arrival || !own || !action)
        return XDP_DROP;
    note_challenge(own, weir_coarse(arrival_time(arrival)));
    __u32 cookie = challenge_for(arrival->flow_hash, arrival_time(arrival) >> CHALLENGE_EPOCH_SHIFT,
                                 arrival->packet.seq);
    /* Conntrack before Linux 6.2 passes the reset only if its number is behind the SYN's. */
    cookie |= ~(cookie - arrival->packet.seq) & SEQ_HALF;
    reply_to_client(action, &arrival->packet, REPLY_ACKNOWLEDGE, ~cookie);
    action->ack = cookie;
    return COUNTED(challenged, XDP_REWRITE);
}

/* For a reset. If it answers a challenge, that SYN may pass when it comes again. */
__noinline int take_answer_to_challenge(const struct arrival* arrival) {
    if (!arrival)
        return false;
    const __u32 cookie = arrival->packet.seq & ~SEQ_HALF;
    const __u64 epoch = arrival_time(arrival) >> CHALLENGE_EPOCH_SHIFT;
    if (cookie != challenge_for(arrival->flow_hash, epoch - (epoch ^ cookie >> 8) % 2, cookie))
        return false;
    issue_ticket(arrival->flow_hash, cookie, arrival_time(arrival));
    return COUNTED(proved, true);
}
