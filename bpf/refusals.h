/* Ends a tracked connection whose request was refused, and sees its last packets out. */
#pragma once

#include "flows.h"
#include "orders.h"

#define MAX_ANSWER_BYTES 255

/* The client would take an answer for part of a response, or for that of another request. */
INLINE bool answer_is_safe(const struct work* work, const struct flow* flow) {
    return flow->client.mode == FLOW_FRAMED && work->reading.client.mode != FLOW_OPAQUE &&
           !(flow->client.flags & CLIENT_PIPELINED) && server_is_idle(flow, &flow->client) &&
           work->packet.ack == flow->server.next;
}

/* The one sequence number at which the server takes a reset, unless a segment was lost. */
INLINE __u32 server_expects(const struct flow* flow) {
    return seq_distance(flow->server.acked, flow->client.next) > 0 ? flow->server.acked
                                                                   : flow->client.next;
}

INLINE __u32 short_generation(const struct work* work) {
    return work->generation + (work->generation >> 32);
}

/* Whether this is a dropped request again, and nothing has changed that could let it pass. */
INLINE bool repeats_dropped_request(const struct work* work, const struct flow* flow) {
    return work->now_ns < flow->refused_until_ns && flow->refused_seq == flow->client.next &&
           flow->refused_generation == short_generation(work);
}

STAGE int refuse_segment(struct work* work, struct flow* flow) {
    if (!work || !flow)
        return XDP_DROP;
    flow->refused_until_ns = work->refusal.until_ns;
    /* A proxy that is left waiting holds it against the server, and so against every client. */
    if (work->refusal.action == WEIR_DROP && !work->is_proxied) {
        flow->refused_seq = flow->client.next;
        flow->refused_generation = short_generation(work);
        return XDP_DROP;
    }
    flow->refused_seq = server_expects(flow);
    close_head(flow);
    if (!answer_is_safe(work, flow)) {
        flow->fate = FATE_RESET;
        return END(reset,
                   order_reset(work, ORDER_RESET_BOTH, flow->server.next, flow->refused_seq));
    }
    flow->fate = FATE_ANSWERED;
    flow->status = work->refusal.status;
    flow->reset_due = true;
    return END(answered,
               order_answer(work, flow->server.next, flow->status, flow->refused_until_ns));
}

/* Replies to a proved client that was answered at `answer_seq`. Needs no state. */
INLINE int continue_answer(struct work* work, __u32 answer_seq, __u16 status, __u64 until_ns) {
    const struct packet* packet = &work->packet;
    if (packet->tcp_flags & TCP_RST)
        return XDP_DROP;
    if (packet->payload_bytes && packet->ack == answer_seq)
        return order_answer(work, answer_seq, status, until_ns);
    if (packet->payload_bytes || (packet->tcp_flags & TCP_FIN))
        return order_reply(work, ORDER_ACKNOWLEDGE, packet->ack);
    return XDP_DROP;
}

/* One packet in makes one packet out, so the first after the answer becomes the server's reset. */
STAGE int follow_refused_flow(struct work* work, struct flow* flow) {
    if (!work || !flow)
        return XDP_DROP;
    const struct packet* packet = &work->packet;
    COUNT(after_refusal);
    if (flow->reset_due) {
        flow->reset_due = false;
        return order_reset(work, ORDER_RESET_SERVER, 0, flow->refused_seq);
    }
    if (flow->fate == FATE_ANSWERED) {
        if (packet->ack - flow->server.next > MAX_ANSWER_BYTES)
            return XDP_DROP;
        return continue_answer(work, flow->server.next, flow->status, flow->refused_until_ns);
    }
    if (packet->tcp_flags & TCP_RST)
        return XDP_DROP;
    return order_reply(work, ORDER_RESET_CLIENT, packet->ack);
}
