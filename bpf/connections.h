/* TCP packets on a port whose connections or requests are counted, or that has a `reject` rule. */
#pragma once

#include "hand_over.h"
#include "tcp_options.h"

/* A subflow or a request in the SYN would go round the framer. Clients fall back by themselves. */
INLINE int make_syn_plain(struct xdp_md* context, struct work* work) {
    read_options(context, AT_XDP, work);
    if (work->options.has_mptcp)
        COUNT(mptcp_blanked);
    if (work->packet.payload_bytes)
        COUNT(syn_data_stripped);
    if (!work->options.has_mptcp && !work->packet.payload_bytes &&
        !(work->packet.traits & TRAIT_FIRST_FRAGMENT))
        return XDP_PASS;
    return order_reset(work, ORDER_PLAIN_SYN, 0, work->packet.seq);
}

/* A connection that the server has, or is about to have, always wins over a cookie. */
INLINE bool server_has_connection(const struct work* work, bool is_repeat) {
    const struct flow* flow = find_flow(work->flow_hash);
    return is_repeat || (flow && !flow->offer && !flow_has_ended(flow));
}

INLINE int turn_syn_away(struct xdp_md* context, struct work* work,
                         const struct weir_ruleset* ruleset) {
    if (!may_send_syn_ack(work))
        return END(syn_budget_spent, XDP_DROP);
    if ((ruleset->flags & WEIR_HAS_RESPONDER) && try_to_hand_over(work))
        return make_syn_plain(context, work);
    return answer_syn(work);
}

INLINE bool has_requests_rule(const struct work* work, const struct weir_ruleset* ruleset) {
    return any_of(&work->rules, &ruleset->by_count[WEIR_REQUESTS]);
}

STAGE int take_syn(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset) {
    if (!work || !ruleset)
        return XDP_PASS;
    const bool is_repeat = repeats_passed_syn(work);
    const bool is_refused = judge_packet(work, ruleset, !is_repeat);
    /* Only the responder can answer TLS, so it takes even those that may be in time. */
    const enum peek peek = ruleset->flags & WEIR_HAS_RESPONDER ? PEEK_AT_REQUEST : PEEK_AT_SYN;
    const bool is_spent =
        is_refused ||
        ((work->port_flags & WEIR_PORT_REJECTS) &&
         find_spent_rule(work, ruleset, &ruleset->limiting_requests_by_address, peek));
    if (is_spent && work->refusal.action == WEIR_REJECT && !server_has_connection(work, is_repeat))
        return turn_syn_away(context, work, ruleset);
    if (is_refused)
        return XDP_DROP;

    if (is_repeat)
        COUNT(syn_repeated);
    else
        note_passed_syn(work);
    if (!has_requests_rule(work, ruleset))
        return XDP_PASS;
    COUNT(syn_seen);
    return make_syn_plain(context, work);
}

/* Egress would go on counting responses, to be charged if the client lost its exemption. */
STAGE int stop_following(struct work* work) {
    struct flow* flow = work ? find_flow(hash_client_flow(&work->packet)) : NULL;
    if (flow && flow->fate != FATE_OPEN)
        return follow_refused_flow(work, flow);
    if (flow)
        forget_flow(flow);
    return XDP_PASS;
}

INLINE bool is_syn(const struct packet* packet) {
    return (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
}

INLINE int take_tcp(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset) {
    work->flow_hash = hash_client_flow(&work->packet);
    fetch_flow_index(work->flow_hash);
    if (is_syn(&work->packet))
        return take_syn(context, work, ruleset);
    if (work->port_flags & WEIR_PORT_REJECTS) {
        if (acknowledges_cookie(work))
            return judge_turned_away(work, ruleset) ? XDP_DROP
                                                    : take_cookie_packet(context, work, ruleset);
        struct flow* flow = ruleset->flags & WEIR_HAS_RESPONDER ? find_offered_flow(work) : NULL;
        if (flow)
            return judge_turned_away(work, ruleset)
                       ? XDP_DROP
                       : follow_offered_flow(context, work, ruleset, flow);
    }
    if (judge_packet(work, ruleset, false))
        return XDP_DROP;
    if (work->port_flags & WEIR_PORT_CONNECTIONS)
        note_connection_went_on(work);
    if (has_requests_rule(work, ruleset))
        return follow_client(context, work, ruleset);
    return work->port_flags & WEIR_PORT_REQUESTS ? stop_following(work) : XDP_PASS;
}
