/* Follows the client's half of a connection on a port whose requests are counted. */
#pragma once

#include "lost_place.h"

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
