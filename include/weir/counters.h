/* The counters. Each CPU has its own, and userspace adds them up. */
#pragma once

#include "weir/layout.h"

/* Twice the most rules, so that new rules never share a counter with those they replace. */
#define WEIR_RULE_COUNTERS 512
#define WEIR_OUTCOME_COUNTERS 128

/* docs/counters.md explains each. The position is part of the layout: add at the end. */
#define WEIR_OUTCOMES(X)                                                                           \
    X(unmatched)                                                                                   \
    X(allowed)                                                                                     \
    X(banned)                                                                                      \
    X(evicted)                                                                                     \
    X(table_full)                                                                                  \
    X(table_busy)                                                                                  \
    X(not_ip)                                                                                      \
    X(arp)                                                                                         \
    X(neighbour_discovery)                                                                         \
    X(path_mtu)                                                                                    \
    X(malformed)                                                                                   \
    X(truncated)                                                                                   \
    X(vlan_too_deep)                                                                               \
    X(headers_too_long)                                                                            \
    X(tiny_fragment)                                                                               \
    X(later_fragment)                                                                              \
    X(first_fragment)                                                                              \
    X(vlan_tagged)                                                                                 \
    X(ipv4_options)                                                                                \
    X(ipv6_extensions)                                                                             \
    X(mapped_source)                                                                               \
    X(syn_seen)                                                                                    \
    X(syn_ack_seen)                                                                                \
    X(syn_repeated)                                                                                \
    X(mptcp_blanked)                                                                               \
    X(syn_data_stripped)                                                                           \
    X(unproved)                                                                                    \
    X(picked_up)                                                                                   \
    X(unsynchronised)                                                                              \
    X(resynchronised)                                                                              \
    X(charged_late)                                                                                \
    X(out_of_order)                                                                                \
    X(flow_evicted)                                                                                \
    X(answered)                                                                                    \
    X(reset)                                                                                       \
    X(after_refusal)                                                                               \
    X(reply_failed)                                                                                \
    X(syn_answered)                                                                                \
    X(syn_budget_spent)                                                                            \
    X(answered_late)                                                                               \
    X(handed_over)                                                                                 \
    X(went_over)                                                                                   \
    X(key_missing)                                                                                 \
    X(key_ambiguous)                                                                               \
    X(head_lost)                                                                                   \
    X(proxied)                                                                                     \
    X(proxy_itself)                                                                                \
    X(proxy_protocol)                                                                              \
    X(evasive)                                                                                     \
    X(after_close)                                                                                 \
    X(held)                                                                                        \
    X(probed)                                                                                      \
    X(unfragmented)                                                                                \
    X(not_resumed)                                                                                 \
    X(reported)                                                                                    \
    X(report_ignored)                                                                              \
    X(over_allowance)                                                                              \
    X(challenged)                                                                                  \
    X(proved)                                                                                      \
    X(syn_trusted)                                                                                 \
    X(syn_persisted)                                                                               \
    X(syn_unprovable)                                                                              \
    X(client_unreadable)                                                                           \
    X(connection_lost)                                                                             \
    X(denied)                                                                                      \
    X(over_share)                                                                                  \
    X(buffers_full)                                                                                \
    X(own_address)                                                                                 \
    X(too_early)

#define WEIR_OUTCOME_ENUMERATOR(name) weir_outcome_##name,
enum weir_outcome { WEIR_OUTCOMES(WEIR_OUTCOME_ENUMERATOR) WEIR_OUTCOME_COUNT };
WEIR_ASSERT(WEIR_OUTCOME_COUNT <= WEIR_OUTCOME_COUNTERS);

struct weir_rule_counters {
    __u64 passed;
    __u64 limited;
    __u64 would_limit;
    __u64 opaque;
    __u64 banned; /* Clients. */
};

/* A flood begins with this many challenges on one CPU in a second, and ends after a pause. */
#define WEIR_FLOOD_CHALLENGES 100
#define WEIR_FLOOD_PAUSE_S 10

/* The last flood of SYNs, in coarse time. Zero if there has been none. */
struct weir_flood {
    __u32 began;
    __u32 seen;
};

struct weir_counters {
    __u64 outcomes[WEIR_OUTCOME_COUNTERS];
    struct weir_rule_counters rules[WEIR_RULE_COUNTERS];
};
