/* Charges the requests in one segment from the client. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "conntrack/copies.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/partial_heads.h"
#include "http/framer.h"
#include "http/head_parser.h"
#include "http/parsed_head.h"
#include "parse/frame_bytes.h"
#include "parse/packet.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/peek.h"
#include "policy/port_activity.h"
#include "policy/request_rules.h"
#include "stream/arrival.h"
#include "stream/claims.h"
#include "stream/copying.h"
#include "stream/payload.h"
#include "stream/request_reader.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

#define TLS_HANDSHAKE_RECORD 0x16

/* One pass over a segment. A refused one is read again, to refund the requests that had passed. */
struct segment_pass {
    __u32 requests;
    __u32 refundable;
    __u8 halves; /* Of those, second charges for one bad request line. */
    __u8 is_refund;
    __u8 is_refused;
    __u8 is_opaque; /* The connection does not begin with a request. */
    __u8 event;     /* For the flow, if the segment passes. */
};

struct segment_result {
    const struct verdict* verdict;
    enum flow_event event;
    bool is_opaque;
};

/* This CPU's room for following clients. */
struct client_scratch {
    struct segment_pass pass;
    struct request_query query;
    struct request_reader reader;
    struct copier copier;
    __u32 jump; /* How much of a body the flow has skipped to reach this segment. */
};

/* A client's segment on a tracked flow, and all that is needed to charge it. */
struct segment {
    struct xdp_md* xdp;
    const struct arrival* arrival;
    const struct weir_ruleset* ruleset;
    struct evaluator* evaluator;
    struct client_scratch* scratch;
    struct flow* flow;
};

/* Returns the verdict if the request is refused. */
static __always_inline const struct verdict*
evaluate_in(const struct segment* segment, enum visibility visibility, enum charge_mode mode) {
    return evaluate_request(segment->evaluator, segment->ruleset, &segment->arrival->match,
                            &segment->scratch->reader.head,
                            ask(&segment->scratch->query, visibility, mode, exact_time()))
               ? &segment->scratch->query.verdict
               : NULL;
}

/* For a client's half that the framer can no longer follow. ON_SYNC_LOST goes with it. */
static __always_inline void lose_sync(struct client_side* client,
                                      const struct server_side* server) {
    http_give_up(&client->framer);
    client->flags &= ~CLIENT_CHARGED;
    client->turn_seq = server->next;
}

static __always_inline void note_request(struct client_side* client, struct server_side* server,
                                         bool is_first_in_segment) {
    const bool may_follow_head =
        (server->flags & SERVER_MAYBE_BODILESS) && unpaid_responses(server, client) >= 0;
    if (is_first_in_segment && (server_is_idle(server, client) || may_follow_head)) {
        /* Those that are due have gone by unframed, unless the client pipelines. */
        const int due = -unpaid_responses(server, client);
        if (unlikely(due > 0))
            server->may_owe = min_u64(server->may_owe + due, DEEPEST_PIPELINE);
        client->requests = server->responses;
    } else {
        client->flags |= CLIENT_PIPELINED;
    }
    client->requests++;
    client->turn_seq = server->next;
}

/* Returns whether the request that is being read is due to be evaluated. */
__noinline int begin_charge(struct client_scratch* scratch, struct flow* flow, int is_second_half) {
    if (!scratch || !flow)
        return false;
    struct segment_pass* pass = &scratch->pass;
    struct client_side* client = &scratch->reader.client;
    if ((client->flags & CLIENT_CHARGED) && !is_second_half)
        return false;
    client->flags |= CLIENT_CHARGED;
    pass->halves += is_second_half && pass->requests;
    pass->requests++;
    if (!pass->is_refund && !is_second_half)
        note_request(client, &flow->server, pass->requests == 1);
    return !pass->is_refund || pass->requests <= pass->refundable;
}

/* Once for the request that is being read. Returns whether it is refused. */
static __always_inline bool charge_once(const struct segment* segment, enum visibility visibility) {
    struct segment_pass* pass = &segment->scratch->pass;
    const struct client_side* client = &segment->scratch->reader.client;
    if (!begin_charge(segment->scratch, segment->flow, visibility == VISIBLE_CONDITIONS))
        return false;
    pass->is_refused =
        evaluate_in(segment, visibility, pass->is_refund ? CHARGE_REFUND : CHARGE_SPEND) &&
        !pass->is_refund;
    if (unlikely(segment->evaluator->claim_count) && !pass->is_refused)
        await_response(segment->evaluator, segment->ruleset, segment->flow, client->requests);
    return pass->is_refused;
}

/* For a connection that does not begin with a request. Returns the event for its flow. */
__noinline int take_opaque_start(struct xdp_md* xdp, const struct arrival* arrival,
                                 const struct flow* flow) {
    __u64 start = 0;
    if (!arrival || !flow)
        return ON_SYNC_LOST;
    const struct packet* packet = &arrival->packet;
    load_bytes(xdp, AT_XDP, packet->payload_offset, &start, min_u64(packet->payload_bytes, 6), 6);
    /* The PROXY protocol's two versions begin "PROXY " and CR LF CR LF NUL CR. */
    if (is_proxy(&arrival->match) && (start == 0x2059584f5250 || start == 0x0d000a0d0a0d))
        COUNT(proxy_protocol);
    else if ((__u8)start != TLS_HANDSHAKE_RECORD && start != 0x202a20495250) /* HTTP/2's "PRI * " */
        note_not_http(packet->destination_port);
    /* Behind any other start, a server may still find requests, until it shows that it does not. */
    return (__u8)start == TLS_HANDSHAKE_RECORD && packet->seq == flow->client.next ? ON_TLS
                                                                                   : ON_SYNC_LOST;
}

#define NOT_YET (-1)

/*
 * For the end of a request line that the framer could not follow. A lenient server may serve it,
 * for any path and host. Returns as take_event does.
 */
__noinline int take_unframed_request(struct request_reader* reader, enum http_event event) {
    if (!reader)
        return NOT_YET;
    struct client_side* client = &reader->client;
    client->flags &= ~CLIENT_ASKED_CONNECT;
    if (event == HTTP_UNFRAMED_REQUEST) {
        client->flags &= ~CLIENT_CHARGED;
        return VISIBLE_NOTHING;
    }
    client->flags |= client->framer.flags & HTTP_IS_CONNECT;
    if (!reader->parses_heads)
        return VISIBLE_ADDRESS;
    const __u64 method = client->framer.number;
    reader->head.at = (struct head_progress){.method = method,
                                             .flags = PARSED_PATH_UNCLEAR | PARSED_HOST_UNCLEAR |
                                                      (method ? 0 : PARSED_METHOD_UNCLEAR)};
    return client->flags & CLIENT_CHARGED ? VISIBLE_CONDITIONS : VISIBLE_HEAD;
}

/* The hash of the method that has just been read, or zero. */
static __always_inline __u64 method_in(const struct request_reader* reader) {
    return reader->parses_heads && !(reader->head.at.flags & PARSED_METHOD_UNCLEAR)
               ? reader->head.at.method
               : 0;
}

/* Returns the visibility with which the request is to be charged now, or NOT_YET. */
static __always_inline int take_event(const struct segment* segment, enum http_event event) {
    struct client_scratch* scratch = segment->scratch;
    struct client_side* client = &scratch->reader.client;
    const enum visibility whole = scratch->reader.parses_heads ? VISIBLE_HEAD : VISIBLE_ADDRESS;
    if (event == HTTP_FIRST_LINE) {
        /* The method of the request that is being answered is forgotten here. */
        const struct server_side* server = &segment->flow->server;
        if (unlikely(unpaid_responses(server, client) < 0) && !(client->flags & CLIENT_CHARGED) &&
            !server_is_idle(server, client))
            client->flags |= CLIENT_PIPELINED;
        client->flags &= ~(CLIENT_ASKED_HEAD | CLIENT_ASKED_CONNECT | CLIENT_PICKED_UP);
        client->flags |=
            CLIENT_SPOKE_HTTP | (client->framer.flags & (HTTP_IS_HEAD | HTTP_IS_CONNECT));
        return scratch->reader.parses_heads ? NOT_YET : VISIBLE_ADDRESS;
    }
    if (event == HTTP_HEAD_ENDED)
        return whole;
    if (event < HTTP_NOT_HTTP)
        return NOT_YET;
    if (event >= HTTP_UNFRAMED_REQUEST)
        return take_unframed_request(&scratch->reader, event);
    /* A framer that is lost has no other use for it. */
    client->framer.number = method_in(&scratch->reader);
    const bool is_opaque = !(client->flags & (CLIENT_SPOKE_HTTP | CLIENT_PICKED_UP));
    scratch->pass.is_opaque = is_opaque;
    if (is_opaque && !scratch->pass.is_refund) {
        scratch->pass.event = take_opaque_start(segment->xdp, segment->arrival, segment->flow);
        evaluate_in(segment, VISIBLE_OPAQUE, CHARGE_OPAQUE);
    }
    if (event == HTTP_NO_VERSION) {
        /* To a lenient server the line may go on, and headers follow. */
        if (client->framer.bad_line)
            scratch->reader.head.at.flags |= PARSED_PATH_UNCLEAR | PARSED_HOST_UNCLEAR;
        return whole;
    }
    return is_opaque ? VISIBLE_OPAQUE : NOT_YET;
}

/* For a segment that has ended. Returns as take_event does. */
__noinline int take_end_of_segment(struct request_reader* reader, const struct flow* flow,
                                   const struct match* match) {
    if (!reader || !flow || !match)
        return NOT_YET;
    const struct client_side* client = &reader->client;
    /* Charged at its first byte: the server would log a head that is cut later as an error. */
    if (!reader->parses_heads)
        return http_in_request_line(&client->framer) && !(client->flags & CLIENT_PICKED_UP)
                   ? VISIBLE_ADDRESS
                   : NOT_YET;
    /* A head that cannot be kept counts as far as it goes. From a proxy it may not name its client
     * yet. */
    if (likely(!flow->has_no_room) || !http_in_head(&client->framer) ||
        (client->flags & CLIENT_PARTIAL_HEAD) || is_proxy(match))
        return NOT_YET;
    doubt_the_rest(&reader->head.at);
    return VISIBLE_HEAD;
}

static __always_inline int read_request_text(const struct segment* segment) {
    struct client_scratch* scratch = segment->scratch;
    struct request_reader* reader = &scratch->reader;
    struct client_side* client = &reader->client;
    const int event =
        next_request_event(segment->xdp, reader, segment->ruleset, &segment->arrival->match);
    if (event == HTTP_NOTHING)
        return LOOP_CONTINUE;
    const int visibility =
        event > 0 ? take_event(segment, event)
                  : take_end_of_segment(reader, segment->flow, &segment->arrival->match);
    if ((visibility != NOT_YET && charge_once(segment, visibility)) || event < 0)
        return LOOP_BREAK;

    if (event >= HTTP_HEAD_ENDED && !client->framer.bad_line)
        client->flags &= ~CLIENT_CHARGED;
    if (event == HTTP_HEAD_ENDED) {
        http_begin_body(&client->framer);
        /* Requests can hide in a body, and only their responses would show them. */
        if (!http_is_between_requests(&client->framer))
            segment->flow->server.may_owe = 0;
    }
    if (client->framer.state != HTTP_LOST)
        return event != HTTP_HEAD_ENDED || skip_body(&reader->payload, &client->framer)
                   ? LOOP_CONTINUE
                   : LOOP_BREAK;
    if (scratch->pass.event == FLOW_NO_EVENT)
        scratch->pass.event = ON_SYNC_LOST;
    client->turn_seq = segment->flow->server.next;
    return scratch->pass.event == ON_TLS ? LOOP_BREAK : LOOP_CONTINUE;
}

static long request_step(__u64 step, const struct segment* segment) {
    return loop_result(read_request_text(segment));
}

/* Readies the reader at the flow's next byte, which must be within the segment. */
__noinline int begin_request_segment(struct request_reader* reader, const struct arrival* arrival,
                                     const struct weir_ruleset* ruleset, const struct flow* flow) {
    if (!reader || !arrival || !ruleset || !flow)
        return false;
    const struct packet* packet = &arrival->packet;
    reader->client = flow->client;
    reader->client.next = segment_end(packet);
    reader->read_end = flow->client.next;
    reader->head_at = 0;
    reader->is_catching_up = false;

    if (reader->parses_heads && http_in_head(&reader->client.framer))
        restore_partial_head(flow->hash, ruleset->head.name_seed, &reader->head);
    open_payload(&reader->payload, packet, flow->client.next - packet->seq);
    if (after(flow->copies_end, reader->client.next)) {
        reader->client.next = end_of_copied_run(flow, reader->client.next);
        extend_payload(&reader->payload, flow->hash, reader->client.next);
    }
    return !reader->client.framer.skip || skip_body(&reader->payload, &reader->client.framer);
}

/* Whether the reader parses them, which must be the same in both passes over a segment. */
__noinline int decide_on_heads(struct client_scratch* scratch, struct evaluator* evaluator,
                               const struct weir_ruleset* ruleset, const struct match* match,
                               const struct flow* flow) {
    if (!scratch || !ruleset || !match || !flow)
        return 0;
    scratch->reader.parses_heads =
        needs_head(match, ruleset) ||
        (!flow->client.framer.skip &&
         may_be_struck(evaluator, ruleset, match, &scratch->query.verdict));
    return 0;
}

/* Takes how the pass is to begin, and returns how it ended. */
static __always_inline const struct segment_pass* read_segment(struct segment* segment,
                                                               struct segment_pass start) {
    segment->scratch->pass = start;
    if (begin_request_segment(&segment->scratch->reader, segment->arrival, segment->ruleset,
                              segment->flow))
        bpf_loop(MAX_STEPS, request_step, segment, 0);
    return &segment->scratch->pass;
}

/* Returns the verdict if the segment is refused, and otherwise the event for its flow. */
static __always_inline struct segment_result charge_segment(struct segment* segment) {
    decide_on_heads(segment->scratch, segment->evaluator, segment->ruleset,
                    &segment->arrival->match, segment->flow);
    const struct segment_pass* pass = read_segment(segment, (struct segment_pass){});
    if (!pass->is_refused)
        return (struct segment_result){.event = pass->event};
    const struct payload* payload = &segment->scratch->reader.payload;
    const struct verdict* verdict = &segment->scratch->query.verdict; /* No refund writes one. */
    if (pass->requests > 1 || payload_position(payload) != payload->bytes) {
        pass = read_segment(
            segment, (struct segment_pass){.is_refund = true, .refundable = pass->requests - 1});
        const __u32 others = pass->requests - pass->halves - 1;
        const __u32 refunded = min_u64(pass->refundable, others);
        refuse_more(segment->ruleset, verdict, refunded, others - refunded);
    }
    return (struct segment_result){.verdict = verdict, .is_opaque = pass->is_opaque};
}

/*
 * Makes the reader's copy the flow's own. Returns false if the segment replaced another, and the
 * framer now stands elsewhere than it did after that: there is no telling which the server has.
 */
__noinline int commit_segment(struct request_reader* reader, struct flow* flow,
                              enum flow_event event) {
    if (!reader || !flow)
        return true;
    struct client_side* client = &reader->client;
    if (reader->parses_heads && http_in_head(&client->framer)) {
        client->flags |= CLIENT_PARTIAL_HEAD;
        save_partial_head(flow, &reader->head);
    } else if (client->flags & CLIENT_PARTIAL_HEAD) {
        client->flags &= ~CLIENT_PARTIAL_HEAD;
        drop_partial_head(flow);
    }
    const bool replaces = flow->flags & FLOW_REWOUND;
    const bool is_lone = flow->client.next == flow->server.acked &&
                         reader->payload.bytes == reader->payload.frame_bytes &&
                         http_is_between_requests(&flow->client.framer) &&
                         http_is_between_requests(&client->framer) &&
                         !(client->flags & CLIENT_PIPELINED);
    flow->flags =
        (flow->flags & ~(FLOW_LONE_SEGMENT | FLOW_REWOUND)) | (is_lone ? FLOW_LONE_SEGMENT : 0);
    flow->client = *client;
    if (event != FLOW_NO_EVENT)
        flow_transition(&flow->state, event == ON_TLS ? ON_TLS : ON_SYNC_LOST);
    return is_lone || !replaces;
}
