/* What weir can make of the packet in hand. at_xdp.h and at_tc.h carry it out. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/kernel.h"
#include "parse/headers.h"
#include "parse/packet.h"

/* Beside XDP's own verdicts: a function that returns it has filled in its reply_action. */
#define XDP_REWRITE 16

/* Keep their numbers: in an upgrade, one version's XDP hands them to the other's tc. */
enum reply_kind {
    /* Back to the client. */
    REPLY_SYN_ACK,
    REPLY_ANSWER,
    REPLY_CLOSE,
    REPLY_ACKNOWLEDGE,
    REPLY_RESET_CLIENT,
    /* On to the server. */
    REPLY_RESET_SERVER,
    REPLY_RESET_BOTH,
    REPLY_STRIPPED_SYN,
    REPLY_PROBE,
    REPLY_UNFRAGMENT,
};

struct reply_action {
    __u32 seq;        /* For a packet to the client. */
    __u32 ack;        /* Likewise, and for a probe. */
    __u32 server_seq; /* For one to the server. */
    __u32 retry_after_s;
    __u16 status;
    __u8 kind;
    __u8 tcp_flags; /* The packet's own. */
};

static __always_inline bool goes_back(__u8 kind) { return kind < REPLY_RESET_SERVER; }

static __always_inline bool answers_syn(const struct reply_action* action) {
    return (action->tcp_flags & TCPHDR_SYN) && goes_back(action->kind);
}

static __always_inline bool ends_connection(__u8 kind) {
    return kind == REPLY_ANSWER || kind == REPLY_RESET_SERVER || kind == REPLY_RESET_BOTH;
}

/* Acknowledges all of the packet, so that a client with more to send goes on, and then reads. */
static __always_inline int reply_to_client(struct reply_action* action, const struct packet* packet,
                                           enum reply_kind kind, __u32 seq) {
    action->kind = kind;
    action->tcp_flags = packet->tcp_flags;
    action->seq = seq;
    action->ack = segment_end(packet) + ((packet->tcp_flags & (TCPHDR_SYN | TCPHDR_FIN)) != 0);
    return XDP_REWRITE;
}

static __always_inline int reply_with_answer(struct reply_action* action,
                                             const struct packet* packet, __u32 seq, __u16 status,
                                             __u64 wait_ns) {
    action->status = status;
    action->retry_after_s = seconds_to_wait(wait_ns);
    return reply_to_client(action, packet, REPLY_ANSWER, seq);
}

/* `seq` matters only if the client is reset too. */
static __always_inline int send_to_server(struct reply_action* action, const struct packet* packet,
                                          enum reply_kind kind, __u32 server_seq, __u32 seq) {
    action->server_seq = server_seq;
    return reply_to_client(action, packet, kind, seq);
}
