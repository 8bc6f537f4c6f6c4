/* Bans a client that one rule has refused `ban_after` times in a window. */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/ruleset.h"
#include "limiter/charge.h"
#include "limiter/tallies.h"
#include "policy/match.h"
#include "policy/networks.h"
#include "weir/budget.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/limit.h"
#include "weir/ruleset.h"
#include "weir/tallies.h"
#include "weir/window.h"

#define STRUCK_CLIENTS 16384
#define GAUGE_STRIKES_NS (60 * NSEC_PER_SEC)

TALLY_MAP(STRUCK_CLIENTS) strikes SEC(".maps");

/* For the journal, and for the fleet. */
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, WEIR_NEW_BANS);
    __type(value, struct weir_ban);
} new_bans SEC(".maps"), shared_bans SEC(".maps");

/* The latest, in a ring. Userspace finds them here without walking all overrides. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, WEIR_RULE_BANS_KEPT);
    __type(key, __u32);
    __type(value, struct weir_ban);
} rule_bans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} rule_bans_cursor SEC(".maps");

/* Ends the ban whose place in the ring it takes. */
static __always_inline void add_to_ring(const struct weir_ban* ban) {
    __u64* cursor = lookup_single(&rule_bans_cursor);
    struct weir_ban* oldest =
        cursor ? lookup_index(&rule_bans, __sync_fetch_and_add(cursor, 1) % WEIR_RULE_BANS_KEPT)
               : NULL;
    if (!oldest)
        return;
    const struct weir_override* override = bpf_map_lookup_elem(&overrides, &oldest->key);
    if (override && weir_is_ban(override, oldest))
        bpf_map_delete_elem(&overrides, &oldest->key);
    *oldest = *ban;
}

static __always_inline void enter_ban(const struct weir_ban* ban, const struct weir_rule* rule,
                                      __u64 now_ns) {
    const struct weir_override* other = bpf_map_lookup_elem(&overrides, &ban->key);
    if (other && other->bits == ban->key.bits && other->ends_ns > now_ns)
        return;
    add_to_ring(ban);
    const struct weir_override value = {ban->ends_ns, ban->key.bits,
                                        WEIR_BANNED | ban->owner << WEIR_OWNER_SHIFT};
    if (bpf_map_update_elem(&overrides, &ban->key, &value, BPF_ANY))
        return;
    __u64* made = lookup_single(&bans_made);
    struct weir_rule_counters* counted = rule_counters(rule->counter_index);
    if (made)
        __sync_fetch_and_add(made, 1);
    if (counted)
        __sync_fetch_and_add(&counted->banned, 1);
    bpf_map_push_elem(&new_bans, ban, BPF_EXIST);
    if (rule->limit.flags & WEIR_LIMIT_SHARED)
        bpf_map_push_elem(&shared_bans, ban, BPF_EXIST);
}

/* Whether a charge that the rule has decided must be taken to `strike`. */
static __always_inline bool bears_on_ban(const struct weir_rule* rule, enum charge_kind kind,
                                         __u64 until_ns) {
    return (rule->flags & WEIR_RULE_BANS) &&
           (until_ns || (kind == CHARGE_IF_IT_FITS && !(rule->key & WEIR_KEY_HAS_IP)));
}

/*
 * For an event that the rule at `index` refuses until `until_ns`, or would. Others may have spent a
 * key without the address, so there those that pass come here too, with zero.
 */
__noinline int strike(const struct weir_ruleset* ruleset, __u32 index, const struct client* client,
                      __u64 now_ns, __u64 until_ns) {
    if (!ruleset || !client || (client->flags & WEIR_TRUSTED))
        return 0;
    const struct weir_rule* rule = rule_at(ruleset, index);
    const struct weir_client_rule* terms = client_rule_at(ruleset, index);
    const struct weir_ban ban = {network_of(client, terms), now_ns + terms->ban_ns, terms->owner,
                                 rule->action == WEIR_OBSERVE};
    struct weir_tally_key key = {ban.key.address,
                                 weir_scope(weir_counts_id_of(rule->scopes[0]), client->family) |
                                     ban.is_observed * WEIR_OBSERVED_STRIKES};
    /* A bucket has no window of its own, nor a gauge any. */
    const __u64 window_ns =
        rule->limit.flags & WEIR_LIMIT_GAUGE ? GAUGE_STRIKES_NS : rule->limit.window_ns;
    __u64 events = 0;
    if (terms->ban_after_events) {
        key.scope ^= WEIR_OWN_EVENTS;
        events = add_to_tally(&strikes, &key, now_ns, now_ns + window_ns);
        key.scope ^= WEIR_OWN_EVENTS;
    }
    if (!until_ns)
        return 0;
    const __u64 ends_ns =
        min_u64(now_ns + window_ns, is_continuous(&rule->limit) ? ~0ULL : until_ns);
    const __u64 count = add_to_tally(&strikes, &key, now_ns, ends_ns);
    if (count < terms->ban_after || events < terms->ban_after_events)
        return 0;
    if (ban.is_observed) {
        if (count == terms->ban_after || (events && events == terms->ban_after_events))
            bpf_map_push_elem(&new_bans, &ban, BPF_EXIST);
        return 0;
    }
    bpf_map_delete_elem(&strikes, &key);
    enter_ban(&ban, rule, now_ns);
    return 0;
}
