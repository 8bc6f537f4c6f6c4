/*
 * The stages for TCP on a port whose connections or requests are counted, or that has a `reject`
 * rule. Each is a program of its own, and so has the whole stack and all eight frames.
 */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/flows.h"
#include "conntrack/handshakes.h"
#include "conntrack/proved_clients.h"
#include "conntrack/reply_paths.h"
#include "context.h"
#include "http/parsed_head.h"
#include "limiter/charge.h"
#include "parse/headers.h"
#include "policy/drops.h"
#include "policy/evaluator.h"
#include "policy/frame_head.h"
#include "policy/match.h"
#include "policy/packet_rules.h"
#include "policy/sweep.h"
#include "reply/action.h"
#include "reply/at_xdp.h"
#include "stream/arrival.h"
#include "stream/from_client.h"
#include "stream/open_connections.h"
#include "stream/proof.h"
#include "syn/admission.h"
#include "syn/challenge.h"
#include "syn/cookie_connections.h"
#include "syn/cookies.h"
#include "syn/redirect.h"
#include "syn/syn.h"
#include "weir/ruleset.h"

enum stage { STAGE_PIPELINE, STAGE_SYN, STAGE_INTERCEPTED, STAGE_HANDSHAKE, STAGE_SEGMENT, STAGES };

/* Returns whether one of the packet's rules that are `among` these refuses it. */
static __always_inline bool is_over_limit(struct context* context,
                                          const struct weir_ruleset* ruleset,
                                          const struct weir_mask* among) {
    const struct arrival* arrival = &context->arrival;
    return !(arrival->port_flags & WEIR_PORT_ONLY_REQUESTS) &&
           evaluate_packet(&context->evaluator, ruleset, &arrival->match, among,
                           arrival->packet.ip_bytes, &context->query.verdict);
}

/* For a packet that the query's verdict refuses. */
static __always_inline int drop_source(struct context* context,
                                       const struct weir_ruleset* ruleset) {
    const struct match* match = &context->arrival.match;
    const struct verdict* verdict = &context->query.verdict;
    const struct receipt* receipt = &context->evaluator.receipt;
    /* The receipt is a refund's if another CPU got in between. A key must be the source's prefix.
     */
    if (receipt->refused_until_ns == verdict->until_ns &&
        !(match->client.flags & WEIR_TRANSLATED) && match->client.address.words[0])
        remember_refused_source(&context->drops, ruleset, verdict->rule, receipt,
                                match->time.now_ns);
    return XDP_DROP;
}

static __always_inline int take_syn(struct xdp_md* xdp, struct context* context,
                                    const struct weir_ruleset* ruleset) {
    if (unlikely(context->arrival.port_flags & WEIR_PORT_OPEN))
        keep_sweeping(xdp, &context->swept_tick, &context->arrival.match.time, 0);
    switch (decide_syn(&context->arrival, ruleset, &context->evaluator, &context->query.verdict)) {
    case SYN_OVER_LIMIT:
        return drop_source(context, ruleset);
    case SYN_DROP:
        return XDP_DROP;
    case SYN_PASS_STRIPPED:
        return strip_syn(xdp, &context->arrival.packet, &context->composer.options,
                         &context->action);
    case SYN_ANSWER_WITH_COOKIE:
        return is_unicast(xdp, &context->arrival.packet)
                   ? answer_with_cookie(&context->arrival, &context->action)
                   : XDP_DROP;
    case SYN_CHALLENGE:
        return is_unicast(xdp, &context->arrival.packet)
                   ? challenge(&context->arrival, &context->challenges, &context->action)
                   : XDP_DROP;
    default:
        return XDP_PASS;
    }
}

/* Whether weir has kept the packet's connection from the server. */
static __always_inline bool is_intercepted(const struct arrival* arrival,
                                           const struct weir_ruleset* ruleset) {
    return (arrival->port_flags & WEIR_PORT_REJECTS) &&
           (acknowledges_cookie(&arrival->packet, arrival->flow_hash, arrival_time(arrival)) ||
            ((ruleset->flags & WEIR_HAS_RESPONDER) && find_redirected_flow(arrival)));
}

/* It gets its answer in any case, but the client's next SYN may be dropped. */
static __always_inline void count_intercepted_connection(struct context* context,
                                                         const struct weir_ruleset* ruleset) {
    const struct arrival* arrival = &context->arrival;
    note_proof(&arrival->match.client.address, arrival_time(arrival));
    if (has_seen_reply_from(arrival->packet.destination_port))
        is_over_limit(context, ruleset, &ruleset->backstop_connections);
}

/* For an intercepted connection, whose request is read only as far as a ban depends on it. */
static __always_inline bool carries_cross_site(struct xdp_md* xdp, struct context* context,
                                               const struct weir_ruleset* ruleset) {
    const struct arrival* arrival = &context->arrival;
    if (!arrival->packet.payload_bytes ||
        !any_of(&arrival->match.rules, &ruleset->banning_requests))
        return false;
    struct frame_head* reader = &context->frame_head;
    reader->loaded = arrival->packet.payload_offset;
    reader->end = reader->loaded + arrival->packet.payload_bytes;
    parse_frame_head(xdp, reader, ruleset, &arrival->match);
    return is_cross_site(&reader->head);
}

static __always_inline int take_intercepted(struct xdp_md* xdp, struct context* context,
                                            const struct weir_ruleset* ruleset) {
    const struct arrival* arrival = &context->arrival;
    /* It is past the rules that reject, but not those that drop. */
    if (is_over_limit(context, ruleset, &ruleset->refused_connection_rules))
        return XDP_DROP;
    context->query.is_cross_site = carries_cross_site(xdp, context, ruleset);
    if (!(ruleset->flags & WEIR_HAS_RESPONDER) ||
        acknowledges_cookie(&arrival->packet, arrival->flow_hash, arrival_time(arrival))) {
        if (completes_cookie_handshake(arrival))
            count_intercepted_connection(context, ruleset);
        return take_cookie_packet(xdp, arrival, ruleset, &context->evaluator, &context->query,
                                  &context->action);
    }
    struct flow* flow = find_flow(arrival->flow_hash);
    if (!flow || !lock_flow(flow, arrival->flow_hash))
        return XDP_DROP;
    if (arrival->packet.payload_bytes && !flow->client.requests && !is_refused(&flow->state) &&
        belongs_to(&arrival->packet, flow))
        count_intercepted_connection(context, ruleset);
    const int verdict = follow_redirected_flow(xdp, arrival, ruleset, &context->evaluator, flow,
                                               &context->query, &context->action);
    unlock_flow(flow);
    return verdict;
}

/* Beside XDP's own verdicts: this plus a stage sends the packet on to that stage. */
#define XDP_GO_TO 32

/* On a port whose connections are counted, this comes before STAGE_SEGMENT. */
static __always_inline int take_handshake(struct xdp_md* xdp, struct context* context,
                                          const struct weir_ruleset* ruleset) {
    const struct arrival* arrival = &context->arrival;
    if ((arrival->packet.tcp_flags & TCPHDR_RST) && take_answer_to_challenge(arrival))
        return XDP_DROP;
    if (is_over_limit(context, ruleset, &ruleset->packet_rules))
        return drop_source(context, ruleset);
    const enum admission admission =
        admit_handshake(arrival, ruleset, &context->evaluator, &context->query.verdict);
    if (unlikely(arrival->port_flags & WEIR_PORT_OPEN)) {
        if (admission == ADMISSION_GRANTED)
            open_connection(xdp, arrival, ruleset, &context->evaluator);
        if (admission != ADMISSION_NONE)
            keep_sweeping(xdp, &context->swept_tick, &arrival->match.time,
                          admission == ADMISSION_GRANTED ? SWEPT_PER_CONNECTION : 0);
        follow_open_client(arrival);
    }
    if (unlikely(admission == ADMISSION_REJECTED))
        return answer_rejected_handshake(xdp, arrival, ruleset, &context->evaluator,
                                         &context->action);
    if (admission == ADMISSION_WITHHELD)
        return XDP_DROP;
    return arrival->port_flags & WEIR_PORT_REQUESTS ? XDP_GO_TO + STAGE_SEGMENT : XDP_PASS;
}

static __always_inline int take_segment(struct xdp_md* xdp, struct context* context,
                                        const struct weir_ruleset* ruleset) {
    const struct arrival* arrival = &context->arrival;
    if (!(arrival->port_flags & WEIR_PORT_CONNECTIONS) &&
        is_over_limit(context, ruleset, &ruleset->packet_rules))
        return drop_source(context, ruleset);
    if (!any_of(&arrival->match.rules, &ruleset->by_count[WEIR_REQUESTS]))
        return arrival->port_flags & WEIR_PORT_REQUESTS
                   ? stop_following(arrival, arrival->flow_hash, &context->action)
                   : XDP_PASS;
    const int verdict = follow_client(xdp, arrival, ruleset, &context->evaluator,
                                      &context->client_scratch, &context->action);
    /* A server that weir resets sends nothing by which the end would be seen. */
    if (unlikely(verdict == XDP_REWRITE) && (arrival->port_flags & WEIR_PORT_OPEN) &&
        ends_connection(context->action.kind))
        end_connection_of(arrival->flow_hash, arrival_time(arrival));
    return verdict;
}

/* Turns what a stage returned into XDP's verdict. */
static __always_inline int carry_out(struct xdp_md* xdp, struct context* context, int verdict) {
    const struct arrival* arrival = &context->arrival;
    if (verdict != XDP_REWRITE)
        return verdict;
    return rewrite_at_xdp(xdp, &context->composer, &arrival->packet, &context->action,
                          arrival->interface_flags & WEIR_INTERFACE_REPLY_AT_TC);
}
