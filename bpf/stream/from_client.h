/*
 * Follows the client's half of a connection on a port whose requests are counted. The server acts
 * on no byte that the framer has not read or skipped, and on none but those that it read.
 */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/blocks.h"
#include "conntrack/buffers.h"
#include "conntrack/copies.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/flows.h"
#include "http/framer.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/request_rules.h"
#include "reply/action.h"
#include "stream/arrival.h"
#include "stream/copying.h"
#include "stream/out_of_sync.h"
#include "stream/probes.h"
#include "stream/proof.h"
#include "stream/refusals.h"
#include "stream/requests.h"
#include "stream/server_cookies.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

/*
 * Beside XDP's own verdicts: the segment's new bytes come next in the stream, and must be framed.
 */
#define XDP_FRAME 17

/* The most that a fragmented segment can hold. */
#define MAX_DATAGRAM_BYTES 65535

static __always_inline int drop_if_enforced(const struct arrival* arrival) {
    return arrival->is_enforced ? XDP_DROP : XDP_PASS;
}

/*
 * A segment that was damaged on its way comes again with other bytes. If it is all that is in
 * flight and held whole requests, the server has all of it or none, and it can be read anew.
 */
static __always_inline bool rewind_lone_segment(const struct packet* packet, struct flow* flow) {
    if (!(flow->flags & FLOW_LONE_SEGMENT) || packet->seq != flow->server.acked ||
        segment_end(packet) != flow->client.next || after(flow->copies_end, flow->client.next))
        return false;
    release_copies(flow);
    flow->client.next = packet->seq;
    flow->client.requests = flow->server.responses;
    flow->flags |= FLOW_REWOUND;
    return true;
}

/* For a segment that overlaps bytes on which the framing rests. XDP_FRAME lets it go on. */
static __always_inline int check_retransmission(struct xdp_md* xdp, const struct arrival* arrival,
                                                struct copier* copier, struct flow* flow,
                                                struct reply_action* action) {
    const struct packet* packet = &arrival->packet;
    if (agrees_with_copies(xdp, copier, packet, flow) || rewind_lone_segment(packet, flow))
        return XDP_FRAME;
    COUNT(evasive);
    return arrival->is_enforced ? abort_flow(packet, flow, action) : XDP_PASS;
}

/* Whether the segment carries on what the flow holds buffers for, and needs few more. */
static __always_inline bool may_free_buffers(const struct packet* packet, const struct flow* flow) {
    return ((flow->client.flags & CLIENT_PARTIAL_HEAD) ||
            after(flow->copies_end, flow->client.next)) &&
           segment_end(packet) - flow->server.acked <= 2 * BLOCK_BYTES;
}

/*
 * Whether the segment's source may have the buffers that it needs. If not it must wait, or it could
 * send other bytes in the place of those that have no copy. A proxy is many sources. One that
 * others have left no room does not wait, since that might be for ever.
 */
__noinline int may_keep(const struct arrival* arrival, struct flow* flow, int is_in_order) {
    if (!arrival || !flow)
        return true;
    const struct packet* packet = &arrival->packet;
    const bool is_exempt = is_proxy(&arrival->match);
    if (!is_exempt && unlikely(!is_within_share(flow, is_in_order)) &&
        !(is_in_order && may_free_buffers(packet, flow))) {
        flow->has_no_room = true;
        return COUNTED(over_share, false);
    }
    if (unlikely(are_buffers_full(is_exempt)))
        flow->has_no_room = COUNTED(buffers_full, true);
    return segment_end(packet) - flow->server.acked <= COPY_WINDOW;
}

/* For a segment beyond a hole that may hold more than a body. */
static __always_inline int hold_out_of_order(struct xdp_md* xdp, const struct arrival* arrival,
                                             struct copier* copier, struct flow* flow,
                                             struct reply_action* action) {
    const struct span span = {arrival->packet.seq, segment_end(&arrival->packet)};
    if (may_keep(arrival, flow, false) && copy_span(xdp, copier, &arrival->packet, flow, &span))
        return COUNTED(held, XDP_PASS);
    /* The connection may also have moved on while no rule covered its port. */
    const int verdict = hold_back_in(flow, arrival, action);
    return verdict == XDP_PASS ? verdict : COUNTED(out_of_order, verdict);
}

/* Decides a segment with data, or returns XDP_FRAME. It reads none of it, and charges nothing. */
__noinline int place_segment(struct xdp_md* xdp, const struct arrival* arrival,
                             struct client_scratch* scratch, struct flow* flow,
                             struct reply_action* action) {
    if (!arrival || !scratch || !flow || !action)
        return XDP_PASS;
    const struct packet* packet = &arrival->packet;
    struct client_side* client = &flow->client;
    flow->has_no_room = false;
    /* After a FIN, a probe tells a client that is still sending when the server has gone. */
    if (may_be_reopened(flow))
        return COUNTED(after_close, flow->state.closure == FLOW_SAW_RESET
                                        ? drop_if_enforced(arrival)
                                        : hold_back_in(flow, arrival, action));
    if (!after(segment_end(packet), flow->server.acked))
        return XDP_PASS;
    if (flow->state.closure == FLOW_SAW_SERVER_FIN) {
        if (!after(packet->seq, client->next))
            client->next = later_of(client->next, segment_end(packet));
        return COUNTED(after_close, XDP_PASS);
    }
    if (before(packet->seq, flow->copies_end) && !is_settled(flow)) {
        const int verdict = check_retransmission(xdp, arrival, &scratch->copier, flow, action);
        if (verdict != XDP_FRAME)
            return verdict;
    }
    if (flow->state.phase == FLOW_JOINED || flow->state.phase == FLOW_OUT_OF_SYNC)
        look_for_sync(xdp, arrival, &scratch->reader, flow);
    if (!is_inspected(&flow->state)) {
        client->next = later_of(client->next, segment_end(packet));
        return flow->state.phase == FLOW_JOINED ? COUNTED(unsynchronised, XDP_PASS) : XDP_PASS;
    }
    if (!after(segment_end(packet), client->next))
        return XDP_PASS;
    if (repeats_dropped_request(&arrival->match, flow))
        return COUNTED(after_refusal, XDP_DROP);

    const __s32 hole = seq_distance(packet->seq, client->next);
    if (hole > 0 && (__u64)hole > client->framer.skip)
        return hold_out_of_order(xdp, arrival, &scratch->copier, flow, action);
    if (segment_end(packet) - client->next > client->framer.skip &&
        !may_keep(arrival, flow, true) && hold_back_in(flow, arrival, action) == XDP_REWRITE)
        return XDP_REWRITE;
    scratch->jump = hole > 0 ? hole : 0;
    if (hole > 0) {
        client->framer.skip -= hole;
        client->next = packet->seq;
    }
    return XDP_FRAME;
}

/* Copies what the framer read. If others have left no room, a retransmission is taken on trust. */
__noinline int copy_new_bytes(struct xdp_md* xdp, const struct packet* packet,
                              struct client_scratch* scratch, struct flow* flow) {
    if (!packet || !scratch || !flow)
        return 0;
    const struct span span = {flow->client.next + flow->client.framer.skip,
                              earlier_of(scratch->reader.read_end, segment_end(packet))};
    if (flow->client.framer.skip < packet->payload_bytes && before(span.seq, span.end))
        copy_span(xdp, &scratch->copier, packet, flow, &span);
    return 0;
}

/*
 * A dropped segment moves the flow nowhere. Otherwise the hole before it could be filled unread,
 * and the server would get to the refused request in segments that it holds already.
 */
static __always_inline int refuse_and_step_back(const struct segment* segment,
                                                const struct segment_result* result,
                                                struct reply_action* action) {
    struct flow* flow = segment->flow;
    const int verdict =
        refuse_segment(segment->arrival, flow, result->verdict, result->is_opaque, action);
    if (verdict == XDP_DROP) {
        flow->client.next -= segment->scratch->jump;
        flow->client.framer.skip += segment->scratch->jump;
    }
    return verdict;
}

static __always_inline int frame_segment(struct segment* segment, struct reply_action* action) {
    struct segment_result result = {};
    /* It hid a request that was over its limit, so the next bytes are taken for one too. */
    if (unlikely(segment->flow->client.flags & CLIENT_OVERDRAWN)) {
        result.verdict = evaluate_in(segment, VISIBLE_NOTHING, CHARGE_SPEND);
        segment->flow->client.flags &= result.verdict ? ~0 : ~CLIENT_OVERDRAWN;
    }
    if (!result.verdict)
        result = charge_segment(segment);
    /* The server may have the segment that this one replaces, so dropping it would not do. */
    if (result.verdict && unlikely(segment->flow->flags & FLOW_REWOUND))
        return COUNTED(reset, abort_flow(&segment->arrival->packet, segment->flow, action));
    if (result.verdict)
        return refuse_and_step_back(segment, &result, action);
    copy_new_bytes(segment->xdp, &segment->arrival->packet, segment->scratch, segment->flow);
    const bool is_in_step = commit_segment(&segment->scratch->reader, segment->flow, result.event);
    if (!segment->arrival->is_enforced || is_in_step)
        return XDP_PASS;
    return COUNTED(evasive, abort_flow(&segment->arrival->packet, segment->flow, action));
}

/* weir sees the ports of a segment's first fragment only, so the others could hide anything. */
static __always_inline bool could_hide_request(const struct packet* packet,
                                               const struct flow* flow) {
    const bool is_deep_in_body =
        flow->state.phase == FLOW_FRAMED && is_settled(flow) &&
        (__s64)seq_distance(packet->seq, flow->client.next) + MAX_DATAGRAM_BYTES <=
            (__s64)flow->client.framer.skip;
    return (packet->traits & TRAIT_FIRST_FRAGMENT) && !is_deep_in_body &&
           (flow->state.phase != FLOW_OPAQUE || !is_settled(flow));
}

/* A reset that the server may have taken must not leave a flow that looks open, or the reverse. */
static __always_inline int take_reset(const struct arrival* arrival, struct flow* flow,
                                      struct reply_action* action) {
    const __u32 seq = arrival->packet.seq;
    /* After a FIN, Linux also takes one at the byte before. */
    if (seq == server_expects(flow) || flow->server.acked - seq <= 1) {
        note_reset(flow, arrival->is_enforced);
        return XDP_PASS;
    }
    /* It takes one at the end of what waits behind a hole, too. A probe gets an exact one instead.
     */
    const bool may_have_hole = !is_settled(flow) || after(flow->client.next, flow->server.acked);
    return may_have_hole && is_inspected(&flow->state) && is_near_client(seq, flow)
               ? hold_back_in(flow, arrival, action)
               : XDP_PASS;
}

/* Decides a packet by its header and the flow's state, or returns XDP_FRAME. */
__noinline int screen_packet(const struct arrival* arrival, struct flow* flow,
                             struct reply_action* action) {
    if (!arrival || !flow || !action)
        return XDP_PASS;
    const struct packet* packet = &arrival->packet;
    if (is_refused(&flow->state)) {
        /* A large body outruns the flow's numbers, and a client's reset may acknowledge nothing. */
        if (acknowledges_server(packet, flow) || (packet->tcp_flags & TCPHDR_RST))
            return follow_refused_flow(arrival, flow, action);
        return COUNTED(after_refusal, XDP_DROP);
    }
    if (packet->tcp_flags & TCPHDR_RST)
        return take_reset(arrival, flow, action);
    if (unlikely(shifts_flow(packet, flow)) && hold_back_in(flow, arrival, action) == XDP_REWRITE)
        return XDP_REWRITE;
    const bool is_free =
        flow->state.phase == FLOW_OPAQUE && is_settled(flow) && !may_be_reopened(flow);
    /* The server would take a byte out of the stream. */
    if ((packet->tcp_flags & TCPHDR_URG) && !is_free && is_near_client(packet->seq, flow))
        return COUNTED(evasive, drop_if_enforced(arrival));
    if (!belongs_to(packet, flow)) {
        if (!carries_data(packet))
            return XDP_PASS;
        const int verdict = is_free ? XDP_PASS : hold_back_in(flow, arrival, action);
        return verdict == XDP_PASS ? COUNTED(unproved, verdict) : verdict;
    }
    flow->seen_s = weir_coarse(arrival_time(arrival));
    if (after(packet->ack, flow->server.client_acked) && !after(packet->ack, flow->server.next))
        flow->server.client_acked = packet->ack;
    return XDP_FRAME;
}

/* Needs the flow's lock. */
static __always_inline int follow_segment(struct segment* segment, struct reply_action* action) {
    int verdict = screen_packet(segment->arrival, segment->flow, action);
    if (verdict != XDP_FRAME)
        return verdict;
    charge_unpaid_responses(segment);
    const struct packet* packet = &segment->arrival->packet;
    if (!carries_data(packet)) {
        /* It shows bytes that are still on their way. */
        if (segment->flow->state.phase == FLOW_JOINED)
            segment->flow->client.next = later_of(segment->flow->client.next, packet->seq);
        return XDP_PASS;
    }
    const bool is_cut = segment->arrival->is_enforced && could_hide_request(packet, segment->flow);
    verdict = packet->payload_bytes ? place_segment(segment->xdp, segment->arrival,
                                                    segment->scratch, segment->flow, action)
                                    : XDP_PASS;
    if (verdict == XDP_FRAME)
        verdict = frame_segment(segment, action);
    if (likely(!is_cut) || verdict != XDP_PASS)
        return verdict;
    action->kind = REPLY_UNFRAGMENT;
    return COUNTED(unfragmented, XDP_REWRITE);
}

/* No data passes once both ends have closed, so the hole before such a FIN could never be filled.
 */
static __always_inline bool closes_over_hole(const struct arrival* arrival,
                                             const struct flow* flow) {
    const struct packet* packet = &arrival->packet;
    return (packet->tcp_flags & (TCPHDR_FIN | TCPHDR_RST)) == TCPHDR_FIN && arrival->is_enforced &&
           flow->state.closure == FLOW_SAW_SERVER_FIN && !may_be_reopened(flow) &&
           after(packet->seq, server_expects(flow));
}

/* For any packet but a SYN. */
static __always_inline int follow_client(struct xdp_md* xdp, const struct arrival* arrival,
                                         const struct weir_ruleset* ruleset,
                                         struct evaluator* evaluator,
                                         struct client_scratch* scratch,
                                         struct reply_action* action) {
    struct flow* flow = find_flow(arrival->flow_hash);
    if (!flow) {
        complete_handshake(arrival);
        flow = find_flow(arrival->flow_hash);
    }
    if (!flow || !lock_flow(flow, arrival->flow_hash))
        return take_untracked(xdp, arrival, &scratch->reader, action);
    if (unlikely(closes_over_hole(arrival, flow))) {
        unlock_flow(flow);
        return COUNTED(out_of_order, XDP_DROP);
    }
    struct segment segment = {xdp, arrival, ruleset, evaluator, scratch, flow};
    const int verdict = follow_segment(&segment, action);
    if ((arrival->packet.tcp_flags & (TCPHDR_FIN | TCPHDR_RST)) &&
        is_near_client(arrival->packet.seq, segment.flow))
        segment.flow->flags |= FLOW_CLIENT_CLOSED;
    unlock_flow(segment.flow);
    return verdict;
}

/*
 * For a client that no requests rule covers. Egress would go on counting responses, to be charged
 * if the client lost its exemption.
 */
__noinline int stop_following(const struct arrival* arrival, __u64 flow_hash,
                              struct reply_action* action) {
    struct flow* flow = find_flow(flow_hash);
    if (!flow || !lock_flow(flow, flow_hash))
        return XDP_PASS;
    int verdict = XDP_PASS;
    if (is_refused(&flow->state))
        verdict = follow_refused_flow(arrival, flow, action);
    else
        forget_flow(flow);
    unlock_flow(flow);
    return verdict;
}
