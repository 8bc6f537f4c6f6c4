/* What a stage can order for the packet in hand. rewrite_xdp.h and rewrite_tc.h carry it out. */
#pragma once

#include "work.h"

/* A verdict beside XDP's own: the packet is to be rewritten as work->order says. */
#define REWRITE 16

enum order_kind {
    /* Back to the client. */
    ORDER_SYN_ACK,
    ORDER_ANSWER,
    ORDER_CLOSE,
    ORDER_ACKNOWLEDGE,
    ORDER_RESET_CLIENT,
    /* On to the server. */
    ORDER_RESET_SERVER,
    ORDER_RESET_BOTH,
    ORDER_PLAIN_SYN,
};

INLINE bool goes_back(__u8 kind) { return kind < ORDER_RESET_SERVER; }

/* Acknowledges all of the packet, so that a client with more to send goes on, and then reads. */
INLINE int order_reply(struct work* work, enum order_kind kind, __u32 seq) {
    const struct packet* packet = &work->packet;
    work->order.kind = kind;
    work->order.tcp_flags = packet->tcp_flags;
    work->order.seq = seq;
    work->order.ack =
        packet->seq + packet->payload_bytes + ((packet->tcp_flags & (TCP_SYN | TCP_FIN)) != 0);
    return REWRITE;
}

INLINE int order_answer(struct work* work, __u32 seq, __u16 status, __u64 until_ns) {
    const __u64 wait_ns = until_ns > work->now_ns ? until_ns - work->now_ns : 1;
    work->order.status = status;
    work->order.retry_after_s = (wait_ns + SECOND_NS - 1) / SECOND_NS;
    return order_reply(work, ORDER_ANSWER, seq);
}

INLINE int order_reset(struct work* work, enum order_kind kind, __u32 seq, __u32 server_seq) {
    work->order.server_seq = server_seq;
    return order_reply(work, kind, seq);
}
