/* Flows that are not framed: what their responses cost, and how they come to be framed again. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/copies.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/flows.h"
#include "http/framer.h"
#include "parse/packet.h"
#include "policy/match.h"
#include "policy/request_rules.h"
#include "stream/arrival.h"
#include "stream/request_reader.h"
#include "stream/requests.h"
#include "weir/layout.h"

#define MAX_LATE_CHARGES 1024

/* The turns that a joined flow is given, when they look like a request's start and when not. */
#define MAX_DOUBTFUL_TURNS 2
#define MAX_UNLIKELY_TURNS 6

/* What a server says to a head that it could not read. */
static __always_inline bool is_rejection(__u16 status) {
    return status == 400 || status == 414 || status == 431 || status == 505;
}

static long late_charge_step(__u64 step, const struct segment* segment) {
    COUNT(charged_late);
    const bool was_served = step || !is_rejection(segment->flow->server.framer.status);
    if (evaluate_in(segment, was_served ? VISIBLE_NOTHING : VISIBLE_OPAQUE, CHARGE_LATE))
        segment->flow->client.flags |= CLIENT_OVERDRAWN;
    return LOOP_CONTINUE;
}

/*
 * Responses beyond the requests that were charged show requests that the client hid. Those from
 * before weir joined are let go: they may be paid for, or belong to an earlier window.
 */
static __always_inline void charge_unpaid_responses(struct segment* segment) {
    struct flow* flow = segment->flow;
    struct client_side* client = &flow->client;
    int unpaid = unpaid_responses(&flow->server, client);
    if (likely(unpaid <= 0))
        return;
    const __u8 owed = min_u64(unpaid, flow->server.may_owe);
    flow->server.may_owe -= owed;
    client->requests += owed;
    unpaid -= owed;
    if (flow->state.phase == FLOW_FRAMED) {
        /* One may be an error to half a head. */
        if (unpaid <= 1)
            return;
        lose_sync(client, &flow->server);
        flow_transition(&flow->state, ON_SYNC_LOST);
    }
    client->requests += unpaid;
    bpf_loop(min_u64(unpaid, MAX_LATE_CHARGES), late_charge_step, segment, 0);
}

/* New bytes after the server has had its say, which a 100 Continue is not. */
static __always_inline bool begins_turn(const struct flow* flow) {
    return flow->server.next != flow->client.turn_seq && !(flow->server.flags & SERVER_INTERIM);
}

/*
 * For new bytes on a flow that is joined or out of sync. A client that put it out of sync itself
 * could pass off the end of a body as a request, so its flow is never framed again.
 */
__noinline int look_for_sync(struct xdp_md* xdp, const struct arrival* arrival,
                             struct request_reader* reader, struct flow* flow) {
    if (!arrival || !flow)
        return 0;
    struct client_side* client = &flow->client;
    const bool is_joined = flow->state.phase == FLOW_JOINED;
    if (!begins_turn(flow) || !((client->flags & CLIENT_PICKED_UP) || is_proxy(&arrival->match)))
        return 0;
    const bool is_ahead = after(client->next, flow->server.acked);
    /* What weir could not read of the server's may have ended in a 100 Continue. */
    const bool follows_response =
        after(arrival->packet.ack, client->turn_seq) && flow->server.framer.state != HTTP_LOST;
    const bool begins_request = arrival->packet.seq == flow->server.acked &&
                                starts_with_request_line(xdp, reader, &arrival->packet);
    client->turn_seq = flow->server.next;
    /* It may be the rest of a request that was pipelined, or answered before its end. */
    const bool is_unlikely = is_ahead || !begins_request;
    if (is_joined && (is_unlikely || !follows_response) &&
        client->doubtful_turns < (is_unlikely ? MAX_UNLIKELY_TURNS : MAX_DOUBTFUL_TURNS)) {
        client->doubtful_turns++;
        return 0;
    }
    if (!begins_request && !(is_joined && (flow->server.flags & SERVER_SPOKE_HTTP)))
        return 0;
    if (is_ahead && !is_joined)
        return 0;
    client->next = flow->server.acked;
    if (is_ahead) {
        /* Unread bytes may be waiting at the server, and would make the flow a joined one again. */
        client->flags &= ~CLIENT_PICKED_UP;
        lose_sync(client, &flow->server);
        flow_transition(&flow->state, ON_SYNC_LOST);
        return 0;
    }
    client->framer = (struct http_framer){};
    client->doubtful_turns = 0;
    client->flags &= ~CLIENT_CHARGED;
    client->requests = flow->server.responses;
    client->turn_seq = flow->server.next - 1; /* The server has spoken since. */
    flow_transition(&flow->state, ON_NEW_TURN);
    return COUNTED(resynchronised, 0);
}
