/*
 * Decides, in registers and without a call, the two kinds of packet that come in the greatest
 * numbers: those that match no rule, and a flood at a port whose one rule drops packets or bytes.
 * The pipeline would decide the same, more slowly.
 */
#pragma once

#include "judge.h"
#include "plain_packet.h"

#define UNDECIDED (-1)

INLINE int try_lone_rule(const struct plain_packet* plain, struct weir_ruleset* ruleset,
                         __u32 index) {
    struct weir_rule* rule = rule_at(ruleset, index);
    const struct weir_switches* live = element(&switches, 0);
    struct work* work = element(&workbench, 0);
    if (!live || !work)
        return UNDECIDED;
    const struct weir_address source = plain_source(plain);
    struct charge charge = {};
    charge_address(&charge, rule, &source, &rule->prefix[plain->family], plain->family,
                   plain->ip_bytes);
    read_coarse_time(work);
    charge.now_ns = work->now_ns;

    /* An exempt address is never remembered as refused, but a wider key may hold one. */
    const bool has_networks = (ruleset->flags & WEIR_HAS_SOURCES) | live->overrides;
    if (has_networks && !(plain->family == WEIR_IPV4 && (rule->flags & WEIR_RULE_WHOLE_IPV4)))
        return UNDECIDED;
    const __u64 generation = generation_of(ruleset, live);
    struct weir_cpu_window* window = cpu_window_of(&charge);
    if (!window)
        return UNDECIDED;
    if (!refuse_from_memory(window, &charge, rule, work, generation)) {
        if (has_networks)
            return UNDECIDED;
        budget_spend(work, &charge, rule, true);
        if (charge.refused_until_ns)
            remember_refusal(window, rule, work, generation);
    }

    struct weir_rule_tally* tally = tally_of(rule);
    if (!tally)
        return XDP_PASS;
    if (charge.refused_until_ns) {
        tally->limited += charge.amount;
        return XDP_DROP;
    }
    tally->passed += charge.amount;
    return XDP_PASS;
}

INLINE int decide_plain(const struct plain_packet* plain, struct weir_ruleset* ruleset) {
    const struct weir_port_class* class =
        find_port_class(ruleset, plain->protocol, plain_destination_port(plain));
    if (!class)
        return END(unmatched, XDP_PASS);
    return class->lone_rule ? try_lone_rule(plain, ruleset, class->lone_rule - 1) : UNDECIDED;
}

INLINE int decide_quickly(const struct xdp_md* context) {
    struct weir_ruleset* ruleset = current_ruleset();
    const struct weir_interface* interface =
        ruleset ? find_interface(ruleset, context->ingress_ifindex) : NULL;
    if (!interface || (interface->flags & WEIR_INTERFACE_RAW_IP))
        return UNDECIDED;
    const __u8* data = (void*)(long)context->data;
    const __u8* end = (void*)(long)context->data_end;
    struct plain_packet plain;
    /* Twice, so that each family gets code with its own constants. */
    if (find_plain_ipv4(data, end, end - data, &plain))
        return decide_plain(&plain, ruleset);
    if (find_plain_ipv6(data, end, end - data, &plain))
        return decide_plain(&plain, ruleset);
    return UNDECIDED;
}
