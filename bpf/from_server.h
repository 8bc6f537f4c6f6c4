/* Follows the server's half of a connection, which XDP does not see. */
#pragma once

#include "from_client.h"
#include "responses.h"

STAGE int note_syn_ack(struct work* work) {
    if (!work)
        return 0;
    const struct packet* packet = &work->packet;
    COUNT(syn_ack_seen);
    struct flow* flow = find_flow(work->flow_hash);
    if (flow) {
        const bool repeated = !flow_has_ended(flow) && flow->server.acked == packet->ack &&
                              flow->server.next == packet->seq + 1;
        if (repeated)
            return 0;
        forget_flow(flow);
    }
    struct handshake* handshake = claim_handshake(work);
    if (!handshake)
        return 0;
    handshake->client_isn = packet->ack - 1;
    handshake->server_isn = packet->seq;
    handshake->flags =
        (handshake->flags & (HANDSHAKE_SYN_PASSED | HANDSHAKE_OFFERED | HANDSHAKE_TAKEN)) |
        HANDSHAKE_ANSWERED;
    return 0;
}

/* A server sends data only on a connection that was proved to it. A bare ACK may be a challenge. */
STAGE int pick_up_flow(struct work* work) {
    struct handshake* handshake = work ? find_handshake(work->flow_hash) : NULL;
    if (!handshake || !(handshake->flags & HANDSHAKE_STRAY))
        return 0;
    start_sides(work, work->packet.ack, work->packet.seq, FLOW_UNSYNCHRONISED);
    /* A request that was not seen to pass may have been charged before its flow was evicted. */
    work->reading.client.requests = handshake->flags & HANDSHAKE_STRAY_REQUEST ? 0 : 1;
    work->reading.client.flags = handshake->flags & HANDSHAKE_STRAY_REQUEST ? CLIENT_PICKED_UP : 0;
    create_flow(work, OFFER_NONE);
    release_handshake(handshake);
    return END(picked_up, 0);
}

/* Returns whether the packet may leave. */
INLINE bool follow_server(void* context, enum hook hook, struct work* work,
                          const struct weir_ruleset* ruleset) {
    const struct packet* packet = &work->packet;
    const __u8 kind = packet->tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST);
    work->flow_hash = hash_server_flow(packet);
    read_coarse_time(work);
    if (kind == (TCP_SYN | TCP_ACK)) {
        note_syn_ack(work);
        return true;
    }
    struct flow* flow = find_flow(work->flow_hash);
    if (!flow && kind == TCP_ACK && packet->payload_bytes) {
        work->generation = (__u64)ruleset->generation << 32;
        pick_up_flow(work);
        flow = find_flow(work->flow_hash);
    }
    if (!flow || (kind & TCP_SYN))
        return true;

    if (flow->fate != FATE_OPEN) {
        /* The server has missed its reset, and here says where it would take one. */
        if (kind == TCP_ACK) {
            flow->refused_seq = packet->ack;
            flow->reset_due = true;
        }
        /* A new connection from the same port must see the challenge ACK, to reset the old one. */
        return flow->fate == FATE_RESET ||
               (!packet->payload_bytes && find_handshake(work->flow_hash));
    }
    if (kind & TCP_RST) {
        /* A forged packet draws a reset too, but not at the flow's own sequence number. */
        if (packet->seq == flow->server.next) {
            flow->server.flags |= SERVER_CLOSED;
            close_head(flow);
        }
        return true;
    }

    /* Numbers far behind the flow's have wrapped while no rule covered the port. */
    if (seq_distance(packet->ack, flow->server.acked) > 0 ||
        flow->server.acked - packet->ack > SEQ_SLACK)
        flow->server.acked = packet->ack;
    const bool has_news =
        packet->payload_bytes && seq_distance(segment_end(packet), flow->server.next) > 0;
    /* Bytes after a FIN belong to a later connection, which began unseen. */
    if (seq_distance(packet->seq, flow->server.next) < -(__s32)(4 * SEQ_SLACK) ||
        (has_news && (flow->server.flags & SERVER_SENT_FIN)))
        forget_flow(flow);
    else if (has_news)
        read_responses(context, hook, work, flow);
    else if (opens_tunnel_late(context, hook, packet, flow))
        flow->server.flags |= SERVER_TUNNEL;
    if ((packet->tcp_flags & TCP_FIN) && segment_end(packet) == flow->server.next) {
        flow->server.next++;
        flow->server.flags |= SERVER_CLOSED | SERVER_SENT_FIN | SERVER_UNTIL_CLOSE;
        close_head(flow);
    }
    return true;
}

/* Whether a parsed packet that is leaving comes from a port whose connections are followed. */
INLINE bool comes_from_counted_port(const struct weir_ruleset* ruleset,
                                    const struct packet* packet) {
    if (packet->protocol != WEIR_TCP || (packet->traits & TRAIT_TINY_FRAGMENT))
        return false;
    const struct weir_port_class* class = find_port_class(ruleset, WEIR_TCP, packet->source_port);
    return class &&
           (class->flags &
            (WEIR_PORT_REQUESTS | (ruleset->flags & WEIR_HAS_RESPONDER ? WEIR_PORT_REJECTS : 0)));
}
