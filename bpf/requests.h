/* Finds the requests in one segment from the client, and charges them. */
#pragma once

#include "judge.h"
#include "payload.h"

enum purpose {
    READ_TO_CHARGE,
    READ_TO_REFUND, /* Again, after a refusal: a segment is refused whole and uncharged. */
};

enum reading_result { READ_PASSED, READ_REFUSED, READ_FOUND_REQUEST };

struct request_loop {
    struct xdp_md* context;
    struct work* work;
    struct weir_ruleset* ruleset;
    struct flow* flow;
};

INLINE void lose_place(struct client_side* client, const struct flow* flow) {
    client->mode = FLOW_UNSYNCHRONISED;
    client->flags &= ~CLIENT_DECIDED;
    client->turn_seq = flow->server.next;
}

/* Returns whether the request is refused. */
INLINE bool decide_request(struct work* work, struct weir_ruleset* ruleset,
                           const struct flow* flow) {
    struct reading* reading = &work->reading;
    struct client_side* client = &reading->client;
    if (client->flags & CLIENT_DECIDED)
        return false;
    client->flags |= CLIENT_DECIDED;
    reading->requests++;
    if (reading->purpose == READ_TO_REFUND) {
        if (reading->requests <= reading->refundable)
            judge_request(work, ruleset, HEAR_REFUND);
        return false;
    }

    if (reading->requests == 1 && server_is_idle(flow, client))
        client->requests = flow->server.responses; /* Some may have gone by unframed. */
    else
        client->flags |= CLIENT_PIPELINED;
    client->requests++;
    client->turn_seq = flow->server.next;
    if (!judge_request(work, ruleset, HEAR_SPEND))
        return false;
    reading->result = READ_REFUSED;
    return true;
}

/* The first bytes of a connection make it opaque. Later ones only make the framer lose its place.
 */
INLINE void leave_http(struct work* work, struct weir_ruleset* ruleset, const struct flow* flow) {
    struct client_side* client = &work->reading.client;
    if (client->flags & CLIENT_SPOKE_HTTP) {
        lose_place(client, flow);
        return;
    }
    client->mode = FLOW_OPAQUE;
    if (work->reading.purpose == READ_TO_CHARGE)
        judge_request(work, ruleset, HEAR_OPAQUE);
    decide_request(work, ruleset, flow);
}

INLINE int read_request_text(struct xdp_md* context, struct work* work,
                             struct weir_ruleset* ruleset, struct flow* flow) {
    struct client_side* client = &work->reading.client;
    struct http_framer* framer = &client->framer;
    if (!refill_text(context, AT_XDP, work, framer)) {
        /* Decided at its first byte: the server would log a head that is cut later as an error. */
        if (http_in_request_line(framer))
            decide_request(work, ruleset, flow);
        return STOP;
    }

    switch (http_step(framer, &work->text)) {
    case HTTP_FIRST_LINE:
        client->flags &= ~(CLIENT_ASKED_HEAD | CLIENT_ASKED_CONNECT);
        client->flags |= CLIENT_SPOKE_HTTP | (framer->flags & (HTTP_IS_HEAD | HTTP_IS_CONNECT));
        return decide_request(work, ruleset, flow) ? STOP : GO_ON;
    case HTTP_HEAD_ENDED:
        client->flags &= ~CLIENT_DECIDED;
        if (http_begin_body(framer))
            return GO_ON;
        lose_place(client, flow);
        return STOP;
    case HTTP_NOT_HTTP:
        leave_http(work, ruleset, flow);
        return STOP;
    default:
        return GO_ON;
    }
}

static long request_step(__u64 step, struct request_loop* loop) {
    return loop_result(read_request_text(loop->context, loop->work, loop->ruleset, loop->flow));
}

static long probe_step(__u64 step, struct request_loop* loop) {
    struct work* work = loop->work;
    struct http_framer* framer = &work->reading.client.framer;
    if (!refill_text(loop->context, AT_XDP, work, framer))
        return STOP;
    const int event = http_step(framer, &work->text);
    if (event == HTTP_FIRST_LINE)
        work->reading.result = READ_FOUND_REQUEST;
    return loop_result(event == HTTP_NOTHING ? GO_ON : STOP);
}

/* Overwrites work->reading. */
STAGE int starts_with_request_line(struct xdp_md* context, struct work* work) {
    if (!work)
        return false;
    struct request_loop loop = {.context = context, .work = work};
    work->reading.client.framer = (struct http_framer){};
    work->reading.result = READ_PASSED;
    start_reading(work, 0);
    bpf_loop(MAX_STEPS, probe_step, &loop, 0);
    return work->reading.result == READ_FOUND_REQUEST;
}

/* Reads from the flow's place on, which must be within the segment, into work->reading. */
INLINE void read_segment(struct request_loop* loop, enum purpose purpose) {
    struct work* work = loop->work;
    work->reading.client = loop->flow->client;
    work->reading.client.next = work->packet.seq + work->packet.payload_bytes;
    work->reading.purpose = purpose;
    work->reading.result = READ_PASSED;
    work->reading.requests = 0;
    start_reading(work,
                  smaller(loop->flow->client.next - work->packet.seq, work->packet.payload_bytes));
    bpf_loop(MAX_STEPS, request_step, loop, 0);
}

/* Returns whether the segment is refused. If not, work->reading.client is the flow's next state. */
INLINE bool charge_segment(struct request_loop* loop) {
    struct work* work = loop->work;
    read_segment(loop, READ_TO_CHARGE);
    if (work->reading.result != READ_REFUSED)
        return false;

    struct weir_cpu_window* unread = &work->reading.unread;
    unread->id = work->charge.id;
    unread->scope = work->charge.scope;
    unread->opened = work->charge.opened;
    unread->hash = work->charge.hash;
    work->reading.refundable = work->reading.requests - 1;
    read_segment(loop, READ_TO_REFUND);
    refuse_more(work, loop->ruleset, work->reading.requests - 1);
    unread->offered = work->reading.requests - 1 - work->reading.refundable;
    if (unread->offered)
        budget_add_refusals(unread);
    return true;
}
