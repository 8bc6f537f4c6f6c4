/* weir's programs. docs/architecture.md follows a packet through them. */
#include "connections.h"
#include "control.h"
#include "frames.h"
#include "from_server.h"
#include "networks.h"
#include "rewrite_tc.h"
#include "rewrite_xdp.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Narrows the port's rules by their conditions, and lets them decide. */
INLINE int apply_rules(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset,
                       bool is_later_fragment) {
    const struct packet* packet = &work->packet;
    const struct weir_switches* live = element(&switches, 0);
    if (!live)
        return XDP_PASS;
    read_coarse_time(work);
    work->generation = (__u64)ruleset->generation << 32 | live->epoch;
    if ((ruleset->flags & WEIR_HAS_DESTINATIONS) && !place_destination(work, ruleset))
        return END(unmatched, XDP_PASS);
    if (packet->traits)
        count_traits(packet->traits);

    work->client = (struct client){.address = packet->source, .family = packet->family};
    if ((ruleset->flags & WEIR_HAS_SOURCES) || live->overrides)
        place_client(work, ruleset);
    if (work->client.standing & WEIR_ALLOWED) {
        COUNT(allowed);
        const bool followed =
            (work->port_flags & WEIR_PORT_REQUESTS) && !is_later_fragment && !is_syn(packet);
        return followed ? stop_following(work) : XDP_PASS;
    }
    if (work->client.standing & WEIR_BANNED)
        return END(banned, XDP_DROP);

    if (is_later_fragment)
        return judge_only(work, ruleset, WEIR_BYTES, HEAR_SPEND) ? XDP_DROP
                                                                 : END(later_fragment, XDP_PASS);
    if (packet->traits & TRAIT_TINY_FRAGMENT)
        return END(tiny_fragment, XDP_DROP);
    if (work->port_flags)
        return take_tcp(context, work, ruleset);
    work->untried = work->rules;
    return judge(work, ruleset, HEAR_SPEND) ? XDP_DROP : XDP_PASS;
}

SEC("xdp.frags")
int weir_xdp(struct xdp_md* context) {
    struct weir_ruleset* ruleset = current_ruleset();
    struct work* work = element(&workbench, 0);
    if (!ruleset || !work)
        return XDP_PASS;
    const struct weir_interface* interface = find_interface(ruleset, context->ingress_ifindex);
    if (!interface)
        return XDP_PASS;

    struct packet* packet = &work->packet;
    const int parsed = parse_at_xdp(context, packet, interface->flags & WEIR_INTERFACE_RAW_IP);
    const bool counts_bytes = ruleset->flags & WEIR_HAS_BYTE_RULES;
    if (parsed != PARSED &&
        !(parsed == PARSE_LATER_FRAGMENT && counts_bytes && place_later_fragment(packet)))
        return end_unparsed(parsed);
    if (counts_bytes && parsed == PARSED && (packet->traits & TRAIT_FIRST_FRAGMENT))
        note_first_fragment(packet);

    const struct weir_port_class* class =
        find_port_class(ruleset, packet->protocol, packet->destination_port);
    if (!class || !intersect(&work->rules, &class->rules, &interface->rules))
        return END(unmatched, XDP_PASS);
    work->port_flags = class->flags;
    work->interface_flags = interface->flags;
    const int verdict = apply_rules(context, work, ruleset, parsed != PARSED);
    return verdict == REWRITE ? rewrite_at_xdp(context, work) : verdict;
}

/* Null unless the packet is one that rules could be about. */
INLINE struct work* begin_at_tc(struct __sk_buff* context, const struct weir_ruleset* ruleset) {
    struct work* work = element(&workbench, 0);
    const struct weir_interface* interface = find_interface(ruleset, context->ifindex);
    if (!work || !interface)
        return NULL;
    work->interface_flags = interface->flags;
    if (parse_at_tc(context, &work->packet, interface->flags & WEIR_INTERFACE_RAW_IP) != PARSED)
        return NULL;
    return unproven(work);
}

SEC("tc")
int weir_ingress(struct __sk_buff* context) {
    const struct weir_ruleset* ruleset = current_ruleset();
    struct work* work = ruleset ? begin_at_tc(context, ruleset) : NULL;
    return work && redeem_ticket(work) ? rewrite_at_tc(context, work) : TC_ACT_UNSPEC;
}

SEC("tc")
int weir_egress(struct __sk_buff* context) {
    const struct weir_ruleset* ruleset = current_ruleset();
    if (!ruleset || context->mark == REPLY_MARK)
        return TC_ACT_UNSPEC;
    struct work* work = begin_at_tc(context, ruleset);
    if (!work || !comes_from_counted_port(ruleset, &work->packet))
        return TC_ACT_UNSPEC;
    return follow_server(context, AT_TC, work) ? TC_ACT_UNSPEC : TC_ACT_SHOT;
}

/* weir_egress for a capture. A test run at tc takes one page, and one at XDP takes any frame. */
SEC("xdp.frags")
int weir_replay(struct xdp_md* context) {
    const struct weir_ruleset* ruleset = current_ruleset();
    struct work* work = element(&workbench, 0);
    if (!ruleset || !work || parse_at_xdp(context, &work->packet, false) != PARSED ||
        !comes_from_counted_port(ruleset, &work->packet))
        return XDP_PASS;
    return follow_server(context, AT_XDP, work) ? XDP_PASS : XDP_DROP;
}

SEC("xdp")
int weir_control(struct xdp_md* context) { return run_command(context) ? XDP_PASS : XDP_ABORTED; }
