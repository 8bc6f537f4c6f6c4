/* Follows the client's half of a connection on a port whose requests are counted. */
#pragma once

#include "handshakes.h"
#include "refusals.h"
#include "requests.h"

/* How far a real client's numbers can be from the flow's. A blind forger must guess within both. */
#define ACK_SLACK (1U << 20)
#define SEQ_SLACK (1U << 26)
#define MAX_LATE_CHARGES 1024

INLINE bool acknowledges_server(const struct packet* packet, const struct flow* flow) {
    const __u32 in_flight = smaller(flow->server.next - flow->client_acked, SEQ_SLACK);
    return (packet->tcp_flags & TCP_ACK) &&
           flow->server.next + ACK_SLACK - packet->ack <= in_flight + 2 * ACK_SLACK;
}

INLINE bool is_near_client(const struct packet* packet, const struct flow* flow) {
    return packet->seq - server_expects(flow) + SEQ_SLACK <= 2 * SEQ_SLACK;
}

INLINE bool belongs_to(const struct packet* packet, const struct flow* flow) {
    return acknowledges_server(packet, flow) && is_near_client(packet, flow);
}

/* Makes a flow if the packet acknowledges the server's SYN-ACK, which a forger never saw. */
STAGE int complete_handshake(struct work* work) {
    struct handshake* handshake = work ? find_handshake(work->flow_hash) : NULL;
    if (!handshake || !(handshake->flags & HANDSHAKE_ANSWERED) ||
        (work->packet.tcp_flags & (TCP_ACK | TCP_RST)) != TCP_ACK ||
        work->packet.ack != handshake->server_isn + 1)
        return false;
    start_sides(work, handshake->client_isn + 1, handshake->server_isn + 1, FLOW_FRAMED);
    const enum flow_offer offered = handshake->flags & HANDSHAKE_TAKEN ? OFFER_TAKEN : OFFER_MISSED;
    create_flow(work, handshake->flags & HANDSHAKE_OFFERED ? offered : OFFER_NONE);
    release_handshake(handshake);
    return true;
}

/* If the connection is real, the server's next data makes a flow of it. */
STAGE int note_stray(struct xdp_md* context, struct work* work) {
    if (!work || (work->packet.tcp_flags & (TCP_ACK | TCP_RST)) != TCP_ACK)
        return 0;
    const bool is_request = work->packet.payload_bytes && starts_with_request_line(context, work);
    struct handshake* handshake = claim_handshake(work);
    if (handshake)
        handshake->flags |= HANDSHAKE_STRAY | (is_request ? HANDSHAKE_STRAY_REQUEST : 0);
    return 0;
}

static long late_charge_step(__u64 step, struct request_loop* loop) {
    COUNT(charged_late);
    struct client_side* client = &loop->flow->client;
    const enum sight sight = client->flags & CLIENT_PICKED_UP ? SIGHT_ADDRESS : SIGHT_BLIND;
    loop->work->refusal.until_ns = 0;
    judge_unread(loop->work, loop->ruleset, sight, HEAR_LATE);
    if (loop->work->refusal.until_ns)
        client->flags |= CLIENT_OVERDRAWN;
    return GO_ON;
}

/* What the server did shows what the framer missed. */
INLINE void learn_from_server(struct work* work, struct weir_ruleset* ruleset, struct flow* flow) {
    struct client_side* client = &flow->client;
    const __u8 server_flags = flow->server.flags;
    const int unpaid = unpaid_responses(flow, client);
    const __s32 unseen = seq_distance(flow->server.acked, client->next);
    if (server_flags & SERVER_TUNNEL) {
        client->mode = FLOW_OPAQUE;
    } else if (client->mode == FLOW_OPAQUE) {
        if (server_flags & SERVER_SPOKE_HTTP)
            client->mode = FLOW_UNSYNCHRONISED;
    } else if (client->mode == FLOW_FRAMED) {
        /* One byte may be a FIN, and one response may be an error to half a head. */
        if (unpaid > 1 || (unseen > 1 && (__u64)unseen > client->framer.skip))
            client->mode = FLOW_UNSYNCHRONISED;
    }
    if (client->mode == FLOW_FRAMED)
        return;
    if (unseen > 0)
        client->next = flow->server.acked;
    if (unpaid > 0) {
        struct request_loop loop = {.work = work, .ruleset = ruleset, .flow = flow};
        client->requests += unpaid;
        client->framer.flags &= ~HTTP_IN_CHUNKS;
        bpf_loop(smaller(unpaid, MAX_LATE_CHARGES), late_charge_step, &loop, 0);
    }
}

INLINE __u32 segment_end(const struct packet* packet) {
    return packet->seq + packet->payload_bytes;
}

INLINE bool ends_with_last_chunk(struct xdp_md* context, const struct packet* packet) {
    __u64 tail = 0;
    const __u64 last_chunk = 0x0a0d0a0d30; /* "0" CR LF CR LF */
    const __u32 bytes = smaller(packet->payload_bytes, 6);
    load_bytes(context, AT_XDP, packet->payload_offset + packet->payload_bytes - bytes, &tail,
               bytes, 6);
    return tail == (bytes == 5 ? last_chunk : last_chunk << 8 | '\n');
}

STAGE int pass_unread(struct xdp_md* context, struct work* work, struct flow* flow) {
    if (!work || !flow)
        return XDP_PASS;
    struct client_side* client = &flow->client;
    if ((client->framer.flags & HTTP_IN_CHUNKS) && ends_with_last_chunk(context, &work->packet))
        client->framer.flags &= ~HTTP_IN_CHUNKS;
    client->next = segment_end(&work->packet);
    return END(unsynchronised, XDP_PASS);
}

/* New bytes after the server has had its say, which a 100 Continue is not. */
INLINE bool begins_turn(const struct flow* flow) {
    return flow->server.next != flow->client.turn_seq && !(flow->server.flags & SERVER_INTERIM);
}

/* Returns whether the flow is framed again, from this segment on. */
STAGE int find_place_again(struct xdp_md* context, struct work* work, struct flow* flow) {
    if (!work || !flow || !begins_turn(flow) ||
        seq_distance(work->packet.seq, flow->client.next) < 0 ||
        !starts_with_request_line(context, work))
        return false;
    flow->client.framer = (struct http_framer){};
    flow->client.next = work->packet.seq;
    flow->client.mode = FLOW_FRAMED;
    flow->client.flags &= ~(CLIENT_DECIDED | CLIENT_OVERDRAWN);
    return END(resynchronised, true);
}

/* If it did so while no rule covered its port, the client will never fill the hole. */
INLINE bool may_have_moved_on(const struct work* work, const struct flow* flow) {
    return seq_distance(work->packet.ack, flow->server.next) > 0 ||
           flow->ruleset != ruleset_of(work);
}

/* For a segment beyond a hole that may hold a request's head. */
STAGE int wait_for_hole(struct xdp_md* context, struct work* work, struct flow* flow) {
    if (!work || !flow)
        return XDP_PASS;
    if (!may_have_moved_on(work, flow))
        return END(out_of_order, XDP_DROP);
    forget_flow(flow);
    note_stray(context, work);
    return END(unproved, XDP_PASS);
}

STAGE int take_unframed_segment(struct xdp_md* context, struct work* work,
                                struct weir_ruleset* ruleset, struct flow* flow) {
    if (!work || !ruleset || !flow)
        return XDP_PASS;
    struct client_side* client = &flow->client;
    /* A server may answer before an upload ends, and the rest of it is no new turn. */
    if (client->framer.flags & HTTP_IN_CHUNKS)
        return pass_unread(context, work, flow);
    const bool is_http =
        (client->flags & CLIENT_SPOKE_HTTP) || (flow->server.flags & SERVER_SPOKE_HTTP);
    if ((client->flags & CLIENT_OVERDRAWN) ||
        (is_http && begins_turn(flow) && server_is_idle(flow, client))) {
        /* The missing segment may well begin with a request line. */
        if (seq_distance(work->packet.seq, client->next) > 0)
            return wait_for_hole(context, work, flow);
        if (judge_unread(work, ruleset, SIGHT_BLIND, HEAR_SPEND))
            return refuse_segment(work, flow);
        client->requests = flow->server.responses + 1;
        client->flags &= ~CLIENT_OVERDRAWN;
    }
    client->turn_seq = flow->server.next;
    return pass_unread(context, work, flow);
}

/* The other fragments go by unread, and may hold a request or the rest of one. */
INLINE bool refuse_hidden_text(struct work* work, struct weir_ruleset* ruleset,
                               const struct flow* flow) {
    struct client_side* client = &work->reading.client;
    if (client->mode != FLOW_FRAMED)
        return false;
    const bool is_undecided = http_in_head(&client->framer)
                                  ? !(client->flags & CLIENT_DECIDED)
                                  : !work->reading.requests && !flow->client.framer.skip &&
                                        !(flow->client.flags & CLIENT_DECIDED) &&
                                        !(flow->client.framer.flags & HTTP_IN_CHUNKS);
    if (is_undecided && decide_request(work, ruleset, flow, SIGHT_BLIND))
        return true;
    lose_place(client, flow);
    return false;
}

/* Inlined, because a chain of calls may be eight deep and the longest goes through here. */
INLINE int take_framed_segment(struct xdp_md* context, struct work* work,
                               struct weir_ruleset* ruleset, struct flow* flow) {
    const struct packet* packet = &work->packet;
    struct client_side* client = &flow->client;
    const __s32 hole = seq_distance(packet->seq, client->next);
    if (hole > 0 && (__u64)hole > client->framer.skip) {
        /* The client sends it again, in order. Doing that to a whole upload would stall it. */
        if (!(client->framer.flags & HTTP_IN_CHUNKS))
            return wait_for_hole(context, work, flow);
        lose_place(client, flow);
        return pass_unread(context, work, flow);
    }
    flow->ruleset = ruleset_of(work);
    if (hole > 0) {
        client->framer.skip -= hole;
        client->next = packet->seq;
    }

    struct request_loop loop = {context, work, ruleset, flow};
    if (charge_segment(&loop))
        return refuse_segment(work, flow);
    if ((packet->traits & TRAIT_FIRST_FRAGMENT) && refuse_hidden_text(work, ruleset, flow))
        return refuse_segment(work, flow);
    keep_open_head(work);
    if (flow->hash == work->flow_hash)
        *client = work->reading.client;
    return XDP_PASS;
}

/* One that has overdrawn may have sent bytes far ahead, to make its later ones look old. */
INLINE bool repeats_old_bytes(const struct packet* packet, const struct flow* flow) {
    const __u32 known =
        flow->client.flags & CLIENT_OVERDRAWN ? flow->server.acked : flow->client.next;
    return seq_distance(segment_end(packet), known) <= 0;
}

INLINE int take_segment(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset,
                        struct flow* flow) {
    const struct packet* packet = &work->packet;
    learn_from_server(work, ruleset, flow);
    if (!packet->payload_bytes || (packet->tcp_flags & TCP_RST) || repeats_old_bytes(packet, flow))
        return XDP_PASS;
    if (flow->client.mode == FLOW_OPAQUE) {
        flow->client.next = segment_end(packet);
        return XDP_PASS;
    }
    flow->client.flags &= ~CLIENT_PICKED_UP;
    /* The server has closed, so it serves nothing more, and the client will ask again. */
    if (flow->server.flags & SERVER_SENT_FIN)
        return END(after_close, XDP_PASS);
    if (repeats_dropped_request(work, flow))
        return END(after_refusal, XDP_DROP);
    if (flow->client.mode == FLOW_UNSYNCHRONISED && !find_place_again(context, work, flow))
        return take_unframed_segment(context, work, ruleset, flow);
    return take_framed_segment(context, work, ruleset, flow);
}

INLINE int pass_unproved(const struct packet* packet) {
    return packet->payload_bytes ? END(unproved, XDP_PASS) : XDP_PASS;
}

/* Shapes that no HTTP client sends, from which the server would read other bytes than weir. */
INLINE bool could_hide_request(const struct packet* packet, const struct flow* flow) {
    if (flow->client.mode == FLOW_OPAQUE || (flow->server.flags & SERVER_TUNNEL) ||
        !is_near_client(packet, flow))
        return false;
    const bool has_stale_ack = flow->client_acked - ACK_SLACK - 1 - packet->ack < 1U << 30;
    const bool shows_nothing_new =
        !packet->payload_bytes || (flow->client.mode == FLOW_FRAMED && !flow->client.framer.skip &&
                                   seq_distance(segment_end(packet), flow->client.next) <= 0);
    return (packet->tcp_flags & TCP_URG) || (packet->payload_bytes && has_stale_ack) ||
           ((packet->traits & TRAIT_FIRST_FRAGMENT) && shows_nothing_new);
}

/* For any packet but a SYN. */
INLINE int follow_client(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset) {
    const struct packet* packet = &work->packet;
    struct flow* flow = find_flow(work->flow_hash);
    if (!flow) {
        complete_handshake(work);
        flow = find_flow(work->flow_hash);
    }
    if (!flow) {
        note_stray(context, work);
        return pass_unproved(packet);
    }

    const bool proved = belongs_to(packet, flow);
    if (flow->fate != FATE_OPEN) {
        /* A large body outruns the flow's place, and a client's reset may acknowledge nothing. */
        if (acknowledges_server(packet, flow) || (packet->tcp_flags & TCP_RST))
            return follow_refused_flow(work, flow);
        return END(after_refusal, XDP_DROP);
    }
    if (could_hide_request(packet, flow))
        return END(evasive, XDP_DROP);
    if (!proved)
        return pass_unproved(packet);

    flow->seen_s = weir_coarse(work->now_ns);
    if ((packet->tcp_flags & TCP_RST) && packet->seq == server_expects(flow)) {
        flow->server.flags |= SERVER_CLOSED;
        close_head(flow);
    }
    if (seq_distance(packet->ack, flow->client_acked) > 0 &&
        seq_distance(packet->ack, flow->server.next) <= 0)
        flow->client_acked = packet->ack;
    if (!packet->payload_bytes && unpaid_responses(flow, &flow->client) <= 0)
        return XDP_PASS;
    if (!lock_word(&flow->lock))
        return END(table_busy, XDP_PASS);
    /* Another CPU may have refused the same segment in the meantime. */
    const int verdict =
        flow->fate == FATE_OPEN ? take_segment(context, work, ruleset, flow) : XDP_DROP;
    unlock_word(&flow->lock);
    return verdict;
}
