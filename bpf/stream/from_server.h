/* Follows the server's half of a connection, which XDP does not see. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/ruleset.h"
#include "conntrack/awaited_responses.h"
#include "conntrack/copies.h"
#include "conntrack/evictions.h"
#include "conntrack/flow.h"
#include "conntrack/flow_state.h"
#include "conntrack/flows.h"
#include "conntrack/handshakes.h"
#include "conntrack/reply_paths.h"
#include "conntrack/resize.h"
#include "http/framer.h"
#include "parse/flow_hash.h"
#include "parse/frame_bytes.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "policy/evaluator.h"
#include "policy/port_activity.h"
#include "stream/claims.h"
#include "stream/open_connections.h"
#include "stream/proof.h"
#include "stream/refusals.h"
#include "stream/requests.h"
#include "stream/responses.h"
#include "stream/server_cookies.h"
#include "weir/ruleset.h"

__noinline int note_syn_ack(const struct packet* packet, __u64 hash, __u64 now_ns) {
    if (!packet)
        return 0;
    COUNT(syn_ack_seen);
    note_reply_to(&packet->destination, packet->family);
    struct flow* flow = find_flow(hash);
    if (flow && lock_flow(flow, hash)) {
        const bool is_repeat = !flow_has_ended(flow) && flow->server.acked == packet->ack &&
                               flow->server.next == packet->seq + 1;
        if (is_repeat)
            flow->flags |= FLOW_UNCONFIRMED;
        else
            forget_flow(flow);
        unlock_flow(flow);
        if (is_repeat)
            return 0;
    }
    struct handshake* handshake = claim_handshake(hash, now_ns);
    if (!handshake)
        return 0;
    /* With SYN cookies, the client can still complete the handshake that this replaces. */
    if ((handshake->flags & HANDSHAKE_ANSWERED) && handshake->server_isn != packet->seq)
        mark_eviction(hash, now_ns);
    if (handshake->flags & HANDSHAKE_UNHEARD)
        note_overtaken_reply(packet->source_port);
    const __u32 closed = handshake->server_isn == packet->seq ? HANDSHAKE_CLOSED : 0;
    handshake->client_isn = packet->ack - 1;
    handshake->server_isn = packet->seq;
    handshake->flags =
        (handshake->flags & (HANDSHAKE_SYN_PASSED | HANDSHAKE_UNPAID | HANDSHAKE_REFUSED |
                             HANDSHAKE_REDIRECT_WANTED | HANDSHAKE_REDIRECTED | closed)) |
        HANDSHAKE_ANSWERED;
    renew_handshake(handshake, now_ns);
    return 0;
}

/*
 * A server sends data only on a connection that was proved to it. A bare ACK may be a challenge to
 * a forger, unless the client knew its number, or it is not that of the pending handshake.
 */
static __always_inline bool proves_connection(const struct packet* packet,
                                              const struct handshake* handshake) {
    const bool has_noted_number = packet->seq == handshake->server_isn + 1;
    return packet->payload_bytes || ((handshake->flags & HANDSHAKE_PROBED) &&
                                     has_noted_number != !!(handshake->flags & HANDSHAKE_ANSWERED));
}

__noinline int pick_up_flow(const struct packet* packet, __u64 hash, __u64 now_ns) {
    struct handshake* handshake = find_handshake(hash);
    if (!packet || !handshake || !(handshake->flags & HANDSHAKE_UNTRACKED) ||
        !proves_connection(packet, handshake))
        return 0;
    /* Or a connection that began unseen could be evicted, and never be probed. */
    note_reply_to(&packet->destination, packet->family);
    const __u16 source_tag = source_tag_of(&packet->destination);
    const bool is_unpaid = handshake->flags & HANDSHAKE_UNPAID_REQUEST;
    const bool may_be_evicted = may_have_been_evicted(hash, now_ns);
    if (may_be_evicted && !is_unpaid && has_tombstone(hash, source_tag, now_ns))
        return 0;
    /* If the server has taken bytes since the handshake, the port had no rule then. */
    const bool has_moved_on =
        (handshake->flags & HANDSHAKE_ANSWERED) && after(packet->ack, handshake->client_isn + 1);
    const bool resumes =
        !is_unpaid && (may_be_evicted || ((handshake->flags & HANDSHAKE_PROBED) && !has_moved_on));
    const struct flow_origin origin = {.client_next = packet->ack,
                                       .server_next = packet->seq,
                                       .source_tag = source_tag,
                                       .event = resumes ? ON_RESUME : ON_PICK_UP};
    create_flow(hash, &origin, now_ns);
    release_handshake(handshake);
    return COUNTED(picked_up, 0);
}

/* The server has taken bytes that weir never saw: the port had no rule then, or only observed. */
static __always_inline void catch_up_with_server(struct flow* flow, __u32 server_seq) {
    struct client_side* client = &flow->client;
    const __u32 missed = flow->server.acked - client->next;
    client->next = flow->server.acked;
    if (!is_inspected(&flow->state))
        return;
    if (missed <= client->framer.skip) {
        client->framer.skip -= missed;
        return;
    }
    if (flow->state.phase == FLOW_FRAMED) {
        /* Neither what waits behind a hole nor a response that went by unseen ends a turn. */
        client->next = flow->copies_end;
        if (after(server_seq, flow->server.next)) {
            http_give_up(&flow->server.framer);
            flow->server.next = server_seq;
        }
        client->turn_seq = flow->server.next;
        client->flags = (client->flags & ~CLIENT_CHARGED) | CLIENT_PICKED_UP;
    }
    release_buffers(flow);
    flow->server.may_owe = DEEPEST_PIPELINE;
    flow_transition(&flow->state, ON_BYTES_MISSED);
}

__noinline int take_acknowledgement(struct flow* flow, __u32 ack, __u32 server_seq) {
    if (!flow)
        return 0;
    /* Numbers far behind the flow's have wrapped while no rule covered the port. */
    if (!is_near_client(ack, flow)) {
        release_buffers(flow);
        flow->server.acked = flow->copies_end = ack;
        flow->client.framer.skip = 0;
        catch_up_with_server(flow, server_seq);
        return 0;
    }
    acknowledge_copies(flow, ack);
    flow->flags &= ~FLOW_LONE_SEGMENT;
    if (flow->state.closure == FLOW_OPEN)
        flow->flags = (flow->flags & ~FLOW_FIN_UNSEEN) |
                      (after(ack, flow->client.next) ? FLOW_FIN_UNSEEN : 0);
    /* One byte more may be a FIN. */
    if (seq_distance(ack, flow->client.next) > 1)
        catch_up_with_server(flow, server_seq);
    return 0;
}

/* What the responses that were just read show about the client's half. */
static __always_inline void learn_from_responses(struct flow* flow) {
    if (flow->server.flags & SERVER_TUNNEL) {
        if (flow->state.phase != FLOW_OPAQUE || !is_settled(flow))
            release_buffers(flow);
        flow_transition(&flow->state, ON_TUNNEL);
    } else if (flow->state.phase == FLOW_OPAQUE && (flow->server.flags & SERVER_SPOKE_HTTP)) {
        flow->client.next = flow->server.acked;
        lose_sync(&flow->client, &flow->server);
        flow_transition(&flow->state, ON_SERVER_SPOKE_HTTP);
    }
}

/* Whether the packet is of a later connection on the same ports, which began unseen. */
static __always_inline bool is_of_later_connection(const struct packet* packet,
                                                   const struct flow* flow) {
    const __s32 distance = seq_distance(packet->seq, flow->server.next);
    return distance < -(__s32)(4 * SEQ_SLACK) ||
           (distance < 0 && !is_near_client(packet->ack, flow)) ||
           (!is_near_server(packet->seq, flow) &&
            (before(packet->ack, flow->server.acked) || may_be_reopened(flow))) ||
           (flow->state.closure == FLOW_SAW_SERVER_FIN &&
            after(segment_end(packet), flow->server.next));
}

/* For a flow that weir has refused. Returns whether the packet may leave. */
static __always_inline bool take_late_packet(const struct packet* packet, struct flow* flow) {
    /* The server has missed its reset, and here says where it would take one. */
    if (is_plain_ack(packet)) {
        flow->client.refused_seq = packet->ack;
        flow->flags |= FLOW_RESET_DUE;
    }
    /* A response whose claims went with the flow would be had for nothing. */
    if (packet->payload_bytes && (flow->server.flags & SERVER_AWAITED))
        return false;
    /* A new connection from the same port must see the challenge ACK, to reset the old one. */
    return flow->state.phase == FLOW_RESET ||
           (!packet->payload_bytes && find_handshake(flow->hash));
}

/*
 * Whether the server has read a request and hangs up on it. A connection that was idle may be
 * closed as a request crosses, and is then reset, or ends without acknowledging that.
 */
static __always_inline bool hangs_up(const struct packet* packet, const struct flow* flow) {
    if (packet->payload_bytes || packet->seq != flow->server.next ||
        (flow->flags & FLOW_CLIENT_CLOSED) || (flow->client.flags & CLIENT_PIPELINED))
        return false;
    return packet->tcp_flags & TCPHDR_RST
               ? !flow->server.responses
               : (packet->tcp_flags & TCPHDR_FIN) && packet->ack == flow->client.next;
}

/* All that is needed to follow a packet that is leaving. */
struct departure {
    const struct weir_ruleset* ruleset;
    const struct weir_port_class* port;
    struct response_reader* reader;
    struct evaluator* evaluator;
    __u64 now_ns;
};

static __always_inline bool follows_flows_on(const struct weir_ruleset* ruleset,
                                             const struct weir_port_class* port) {
    return port->flags &
           (WEIR_PORT_REQUESTS | (ruleset->flags & WEIR_HAS_RESPONDER ? WEIR_PORT_REJECTS : 0));
}

/* Needs the flow's lock. Returns whether the packet may leave. */
static __always_inline bool take_server_packet(void* frame, enum hook hook,
                                               const struct packet* packet,
                                               const struct departure* departure,
                                               struct flow* flow) {
    if (is_refused(&flow->state))
        return take_late_packet(packet, flow);
    if (unlikely(flow->server.flags & SERVER_AWAITED) && hangs_up(packet, flow)) {
        note_status(flow->hash, flow->server.responses + 1, WEIR_NO_RESPONSE);
        settle_answered(departure->evaluator, departure->ruleset, flow);
    }
    if (packet->tcp_flags & TCPHDR_RST) {
        /* A forged packet draws a reset too, but not at the flow's own sequence number. */
        if (packet->seq == flow->server.next)
            note_reset(flow, departure->port->flags & WEIR_PORT_ENFORCED);
        flow->flags |= FLOW_CLIENT_CLOSED;
        return true;
    }
    if (is_of_later_connection(packet, flow)) {
        /* Its client may have opened it with the cookie of this one. */
        if (may_be_reopened(flow))
            mark_eviction(flow->hash, departure->now_ns);
        forget_flow(flow);
        return true;
    }
    flow->flags &= ~FLOW_UNCONFIRMED;
    if (after(packet->ack, flow->server.acked) || !is_near_client(packet->ack, flow))
        take_acknowledgement(flow, packet->ack, packet->seq);
    /* A bare ACK far ahead shows responses that went by while no rule covered the port. */
    if (seq_distance(segment_end(packet), flow->server.next) >
        (packet->payload_bytes ? 0 : (__s32)ACK_SLACK / 2))
        read_responses(frame, hook, departure->reader, packet, flow);
    else if (opens_tunnel_late(frame, hook, packet, flow))
        flow->server.flags |= SERVER_TUNNEL;
    if (unlikely(flow->server.flags & SERVER_AWAITED))
        settle_answered(departure->evaluator, departure->ruleset, flow);
    if (packet->payload_bytes && flow->server.responses)
        note_http_from(packet->source_port);
    learn_from_responses(flow);
    if ((packet->tcp_flags & TCPHDR_FIN) && segment_end(packet) == flow->server.next) {
        flow->server.next++;
        flow->server.flags |= SERVER_UNTIL_CLOSE;
        flow_transition(&flow->state, ON_SERVER_FIN);
        release_buffers(flow);
    }
    return true;
}

/* Returns whether the packet may leave. */
static __always_inline bool follow_server(void* frame, enum hook hook, const struct packet* packet,
                                          const struct departure* departure) {
    const __u64 now_ns = departure->now_ns;
    const __u8 kind = packet->tcp_flags & (TCPHDR_SYN | TCPHDR_ACK | TCPHDR_RST);
    const __u64 hash = hash_server_flow(packet);
    note_reply_from(packet->source_port);
    if (kind != TCPHDR_ACK)
        note_answer_from(packet->source_port);

    if (departure->port->flags & WEIR_PORT_OPEN)
        follow_open_server(packet, hash, now_ns);
    /* Where only connections are counted, all that matters is a SYN-ACK to a SYN that weir noted.
     */
    if (!follows_flows_on(departure->ruleset, departure->port) &&
        (kind != (TCPHDR_SYN | TCPHDR_ACK) || !find_handshake(hash)))
        return true;

    fetch_previous_flow(hash, now_ns);
    if (kind & TCPHDR_SYN) {
        if (kind == (TCPHDR_SYN | TCPHDR_ACK))
            note_syn_ack(packet, hash, now_ns);
        return true;
    }
    struct flow* flow = find_flow(hash);
    if (!flow && kind == TCPHDR_ACK) {
        pick_up_flow(packet, hash, now_ns);
        flow = find_flow(hash);
    }
    if (!flow || !lock_flow(flow, hash))
        return true;
    const bool may_leave = take_server_packet(frame, hook, packet, departure, flow);
    unlock_flow(flow);
    return may_leave;
}

/* The class of one of a leaving packet's ports, if weir needs to see that port's replies. */
static __always_inline const struct weir_port_class*
followed_port_of(const struct weir_ruleset* ruleset, const struct packet* packet, __u16 number) {
    if (packet->protocol != WEIR_TCP || (packet->traits & TRAIT_TINY_FRAGMENT))
        return NULL;
    const struct weir_port_class* port = find_port_class(ruleset, WEIR_TCP, number);
    return barrier_ptr(
        port && (follows_flows_on(ruleset, port) || (port->flags & WEIR_PORT_CONNECTIONS)) ? port
                                                                                           : NULL);
}
