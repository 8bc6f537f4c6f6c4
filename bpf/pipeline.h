/*
 * Parses a packet and matches it to its rules. It decides the packet, or chooses a stage of tcp.h.
 */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "conntrack/flow_index.h"
#include "conntrack/resize.h"
#include "context.h"
#include "limiter/drop.h"
#include "limiter/drop_cache.h"
#include "parse/flow_hash.h"
#include "parse/frames.h"
#include "parse/packet.h"
#include "parse/parser.h"
#include "policy/drops.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/peek.h"
#include "policy/port_activity.h"
#include "policy/recent_refusals.h"
#include "stream/arrival.h"
#include "stream/from_client.h"
#include "tcp.h"
#include "weir/counters.h"
#include "weir/drop_cache.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

static __always_inline enum stage choose_tcp_stage(struct arrival* arrival,
                                                   const struct weir_ruleset* ruleset) {
    arrival->flow_hash = hash_client_flow(&arrival->packet);
    arrival->is_enforced = any_of(&arrival->match.rules, &ruleset->enforcing_requests);
    fetch_flow_index(arrival->flow_hash);
    fetch_previous_flow(arrival->flow_hash, arrival_time(arrival));
    if (is_syn(&arrival->packet))
        return STAGE_SYN;
    if (is_intercepted(arrival, ruleset))
        return STAGE_INTERCEPTED;
    return arrival->port_flags & WEIR_PORT_CONNECTIONS ? STAGE_HANDSHAKE : STAGE_SEGMENT;
}

static __always_inline int pass_uncounted(struct context* context, enum weir_outcome outcome,
                                          bool lacks_header) {
    const struct arrival* arrival = &context->arrival;
    count_outcome(outcome);
    if (!(arrival->port_flags & WEIR_PORT_REQUESTS) || lacks_header || is_syn(&arrival->packet))
        return XDP_PASS;
    return stop_following(arrival, hash_client_flow(&arrival->packet), &context->action);
}

/*
 * A reported port's requests rules count no packet. Its flag stays only on a SYN whose client is
 * over one of them, or would be on its way to a ban if its requests were not cross-site. `verdict`
 * is room for one.
 */
__noinline int leave_requests_to_reports(struct arrival* arrival,
                                         const struct weir_ruleset* ruleset,
                                         struct evaluator* evaluator, struct verdict* verdict,
                                         int opens) {
    if (!arrival || !ruleset || !evaluator || !verdict)
        return 0;
    const struct peek peek = {arrival_time(arrival), MAX_TICK_NS};
    struct weir_mask banning;
    if (opens && find_spent_rule(evaluator, ruleset, &arrival->match,
                                 &ruleset->limiting_requests_by_address, &peek, verdict))
        arrival->spent_rule = verdict->rule;
    else if (opens && intersect(&banning, &arrival->match.rules, &ruleset->banning_requests) &&
             is_hammering_cross_site(&arrival->match.client.address, peek.now_ns))
        arrival->spent_rule = take_first_rule(&banning);
    else
        arrival->port_flags &= ~WEIR_PORT_REPORTED;
    subtract(&arrival->match.rules, &ruleset->by_count[WEIR_REQUESTS]);
    return 0;
}

__noinline int recall_grouped_sender(const struct drop_cache* cache, __u64 now_ns) {
    if (!cache)
        return false;
    const struct sender* sender = &cache->latest.sender;
    return weir_family_in(sender->tag) == WEIR_IPV4
               ? recall_from_groups(cache, sender, WEIR_IPV4, now_ns)
               : recall_from_groups(cache, sender, WEIR_IPV6, now_ns);
}

/* Also leaves the packet's sender in the cache's `latest`, in case the rules drop it. */
static __always_inline bool recall_drop(struct drop_cache* cache, const struct packet* packet,
                                        const struct weir_ruleset* ruleset, bool lacks_header,
                                        __u64 now_ns) {
    const struct weir_switches* live = lookup_single(&switches);
    if (!live)
        return false;
    const __u32 class = class_number_of(ruleset, packet->protocol, packet->destination_port);
    struct sender* sender = &cache->latest.sender;
    *sender =
        (struct sender){packet->source,
                        drop_tag(generation_of(ruleset, live), class,
                                 packet->protocol == WEIR_TCP && is_syn(packet), packet->family),
                        packet->ip_bytes};
    if (lacks_header || (packet->traits & TRAIT_TINY_FRAGMENT))
        return false;
    return recall_from_entry(sender) ||
           (now_ns < cache->groups_until_ns && recall_grouped_sender(cache, now_ns));
}

/* A later fragment, or TCP that the server will discard. A flood of either is still limited. */
static __always_inline int take_headerless(struct context* context,
                                           const struct weir_ruleset* ruleset, bool is_fragment) {
    if (is_over_limit(
            context, ruleset,
            barrier_ptr(is_fragment ? &ruleset->by_count[WEIR_BYTES] : &ruleset->packet_rules)))
        return XDP_DROP;
    count_outcome(is_fragment ? weir_outcome_later_fragment : weir_outcome_malformed);
    return XDP_PASS;
}

/* Narrows the port's rules by their conditions, and lets them decide. */
static __always_inline int apply_rules(struct context* context, const struct weir_ruleset* ruleset,
                                       const struct weir_port_class* port,
                                       const struct weir_interface* interface,
                                       enum parse_result parsed) {
    const bool lacks_header = parsed != PARSED;
    struct arrival* arrival = &context->arrival;
    const struct packet* packet = &arrival->packet;
    struct match* match = &arrival->match;
    const struct weir_switches* live = lookup_single(&switches);
    if (!live)
        return XDP_PASS;
    arrival->port_flags = port->flags;
    arrival->interface_flags = interface->flags;
    if (!match_port(match, port, &interface->rules, generation_of(ruleset, live),
                    coarse_time(&context->clock)) ||
        !match_destination(match, ruleset, &packet->destination, packet->family))
        return pass_uncounted(context, weir_outcome_unmatched, lacks_header);

    const bool opens_reported =
        (port->flags & WEIR_PORT_REPORTED) && !lacks_header && is_syn(packet);
    /* On UDP, only a reported port has requests rules. */
    if ((port->flags & WEIR_PORT_REPORTED) ||
        (packet->protocol == WEIR_UDP && any_of(&port->rules, &ruleset->by_count[WEIR_REQUESTS])))
        note_packet_to(packet->destination_port, opens_reported);
    match_client(match, ruleset, live, &packet->source, packet->family);
    if (match->client.flags & WEIR_ALLOWED)
        return pass_uncounted(context, weir_outcome_allowed, lacks_header);
    if (match->client.flags & WEIR_BANNED) {
        count_outcome(outcome_of_ban(match->client.flags));
        /* Otherwise the next packet might match no rule, and so no ban. */
        if (!(ruleset->flags & WEIR_HAS_DESTINATIONS) &&
            any_of(&port->rules, &ruleset->any_interface))
            remember_banned_source(&context->drops, match);
        return XDP_DROP;
    }
    if (is_proxy(match))
        arrival->port_flags &= WEIR_PORT_REQUESTS;
    if (port->flags & WEIR_PORT_REPORTED)
        leave_requests_to_reports(arrival, ruleset, &context->evaluator, &context->query.verdict,
                                  opens_reported && !is_proxy(match));

    if (lacks_header)
        return take_headerless(context, ruleset, parsed == PARSE_LATER_FRAGMENT);
    if (packet->traits & TRAIT_TINY_FRAGMENT)
        return COUNTED(tiny_fragment,
                       any_of(&match->rules, &ruleset->enforcing) ? XDP_DROP : XDP_PASS);
    if (arrival->port_flags)
        return XDP_GO_TO + choose_tcp_stage(arrival, ruleset);
    return is_over_limit(context, ruleset, &ruleset->packet_rules) ? drop_source(context, ruleset)
                                                                   : XDP_PASS;
}

static __always_inline int run_pipeline(struct xdp_md* xdp, struct context* context,
                                        const struct weir_ruleset* ruleset) {
    const struct weir_interface* interface = find_interface(ruleset, xdp->ingress_ifindex);
    if (unlikely(!interface))
        interface = &ruleset->other_interfaces;
    struct packet* packet = &context->arrival.packet;
    const int parsed = parse_at_xdp(xdp, packet, interface->flags & WEIR_INTERFACE_RAW_IP);
    if (!follow_fragments(packet, ruleset, parsed))
        return end_unparsed(parsed, (ruleset->flags & WEIR_HAS_ENFORCING) &&
                                        !(interface->flags & WEIR_INTERFACE_UNKNOWN));
    const struct weir_port_class* port =
        find_port_class(ruleset, packet->protocol, packet->destination_port);
    if (!port)
        return COUNTED(unmatched, XDP_PASS);
    if (packet->traits)
        count_traits(packet->traits);
    if (recall_drop(&context->drops, packet, ruleset, parsed != PARSED,
                    coarse_time(&context->clock).now_ns))
        return XDP_DROP;
    if (unlikely(interface->flags & WEIR_INTERFACE_UNKNOWN)) {
        note_stray_from(xdp->ingress_ifindex);
        if (!any_of(&port->rules, &interface->rules))
            return XDP_PASS;
    }
    return carry_out(xdp, context, apply_rules(context, ruleset, port, interface, parsed));
}
