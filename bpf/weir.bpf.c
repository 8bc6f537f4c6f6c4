/* weir's programs. docs/architecture.md follows a packet through them. */
#include "connections.h"
#include "control.h"
#include "frames.h"
#include "from_server.h"
#include "networks.h"
#include "quick.h"
#include "rewrite_tc.h"
#include "rewrite_xdp.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

INLINE int pass_uncounted(struct work* work, enum weir_outcome outcome, bool is_later_fragment) {
    count_outcome(outcome);
    const bool is_followed =
        (work->port_flags & WEIR_PORT_REQUESTS) && !is_later_fragment && !is_syn(&work->packet);
    return is_followed ? stop_following(work) : XDP_PASS;
}

/* Narrows the port's rules by their conditions, and lets them decide. */
INLINE int apply_rules(struct xdp_md* context, struct work* work, struct weir_ruleset* ruleset,
                       bool is_later_fragment) {
    const struct packet* packet = &work->packet;
    const struct weir_switches* live = only_element(&switches);
    if (!live)
        return XDP_PASS;
    read_coarse_time(work);
    work->generation = generation_of(ruleset, live);
    if (!any_of(&work->rules, &work->rules) ||
        ((ruleset->flags & WEIR_HAS_DESTINATIONS) && !place_destination(work, ruleset)))
        return pass_uncounted(work, weir_outcome_unmatched, is_later_fragment);
    if (packet->traits)
        count_traits(packet->traits);

    work->client = (struct client){.address = packet->source, .family = packet->family};
    work->is_proxied = false;
    if (has_networks(ruleset, live))
        place_client(work, ruleset);
    if (work->client.standing & WEIR_ALLOWED)
        return pass_uncounted(work, weir_outcome_allowed, is_later_fragment);
    if (work->client.standing & WEIR_BANNED)
        return END(banned, XDP_DROP);

    if (work->is_proxied)
        work->port_flags &= WEIR_PORT_REQUESTS;

    if (is_later_fragment)
        return judge_later_fragment(work, ruleset) ? XDP_DROP : END(later_fragment, XDP_PASS);
    if (packet->traits & TRAIT_TINY_FRAGMENT)
        return END(tiny_fragment, XDP_DROP);
    if (work->port_flags)
        return take_tcp(context, work, ruleset);
    return judge_packet(work, ruleset, false) ? XDP_DROP : XDP_PASS;
}

/* Takes any frame that weir_xdp did not decide. */
SEC("xdp.frags")
int weir_pipeline(struct xdp_md* context) {
    struct weir_ruleset* ruleset = current_ruleset();
    struct work* work = only_element(&workbench);
    if (!ruleset || !work)
        return XDP_PASS;
    const struct weir_interface* interface = find_interface(ruleset, context->ingress_ifindex);
    if (!interface)
        return XDP_PASS;

    struct packet* packet = &work->packet;
    const int parsed = parse_at_xdp(context, packet, interface->flags & WEIR_INTERFACE_RAW_IP);
    if (!follow_fragments(packet, ruleset, parsed))
        return end_unparsed(parsed);
    const struct weir_port_class* class =
        find_port_class(ruleset, packet->protocol, packet->destination_port);
    if (!class)
        return END(unmatched, XDP_PASS);
    intersect(&work->rules, &class->rules, &interface->rules);
    work->port_flags = class->flags;
    work->interface_flags = interface->flags;
    const int verdict = apply_rules(context, work, ruleset, parsed != PARSED);
    return verdict == REWRITE ? rewrite_at_xdp(context, work) : verdict;
}

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __array(values, int(struct xdp_md*));
} pipeline SEC(".maps") = {.values = {weir_pipeline}};

/* What is attached. Kept apart, so that it has its registers and the pipeline its stack. */
SEC("xdp.frags")
int weir_xdp(struct xdp_md* context) {
    const int verdict = decide_quickly(context);
    if (verdict != UNDECIDED)
        return verdict;
    bpf_tail_call_static(context, &pipeline, 0);
    return XDP_PASS;
}

/* Null unless the packet is one that rules could be about. */
INLINE struct work* begin_at_tc(struct __sk_buff* context, const struct weir_ruleset* ruleset) {
    struct work* work = only_element(&workbench);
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
    if (MOSTLY(plainly_lacks_ticket(context)))
        return TC_ACT_UNSPEC;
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
    return follow_server(context, AT_TC, work, ruleset) ? TC_ACT_UNSPEC : TC_ACT_SHOT;
}

/* weir_egress for a capture. A test run at tc takes one page, and one at XDP takes any frame. */
SEC("xdp.frags")
int weir_replay(struct xdp_md* context) {
    const struct weir_ruleset* ruleset = current_ruleset();
    struct work* work = only_element(&workbench);
    if (!ruleset || !work || parse_at_xdp(context, &work->packet, false) != PARSED ||
        !comes_from_counted_port(ruleset, &work->packet))
        return XDP_PASS;
    return follow_server(context, AT_XDP, work, ruleset) ? XDP_PASS : XDP_DROP;
}

SEC("sk_lookup")
int weir_lookup(struct bpf_sk_lookup* lookup) {
    steer_to_responder(lookup);
    return SK_PASS;
}

SEC("xdp")
int weir_control(struct xdp_md* context) { return run_command(context) ? XDP_PASS : XDP_ABORTED; }
