/* TCP packets on a port whose connections or requests are counted. */
#pragma once

#include "from_client.h"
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

INLINE int take_syn(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset,
                    bool counts_requests) {
    const bool repeated = repeats_passed_syn(work);
    if (judge_packet(work, ruleset, !repeated))
        return XDP_DROP;
    if (repeated)
        COUNT(syn_repeated);
    else
        note_passed_syn(work);
    if (!counts_requests)
        return XDP_PASS;
    COUNT(syn_seen);
    return make_syn_plain(context, work);
}

/* Egress would go on counting responses, which would be charged if the client lost its exemption.
 */
STAGE int stop_following(struct work* work) {
    struct flow* flow = work ? find_flow(hash_client_flow(&work->packet)) : NULL;
    if (flow && flow->fate == FATE_OPEN)
        forget_flow(flow);
    else if (flow)
        return follow_refused_flow(work, flow);
    return XDP_PASS;
}

INLINE bool is_syn(const struct packet* packet) {
    return (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN;
}

INLINE int take_tcp(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset) {
    const bool counts_requests =
        intersect(&work->untried, &work->rules, &ruleset->by_count[WEIR_REQUESTS]);
    work->flow_hash = hash_client_flow(&work->packet);
    if (is_syn(&work->packet))
        return take_syn(context, work, ruleset, counts_requests);
    if (judge_packet(work, ruleset, false))
        return XDP_DROP;
    if (work->port_flags & WEIR_PORT_CONNECTIONS)
        note_connection_went_on(work);
    if (counts_requests)
        return follow_client(context, work, ruleset);
    return work->port_flags & WEIR_PORT_REQUESTS ? stop_following(work) : XDP_PASS;
}
