/* Tries one event against rules, in file order. */
#pragma once

#include "clock.h"
#include "cpu_windows.h"
#include "ruleset.h"

enum hearing {
    HEAR_SPEND,
    HEAR_LATE,   /* The server has had the request: charge what room is left, and refuse nothing. */
    HEAR_REFUND, /* The request passed, but its segment did not. */
    HEAR_OPAQUE, /* Only note that the connection is not HTTP/1.x. */
};

INLINE void charge_address(struct charge* charge, const struct weir_rule* rule,
                           const struct weir_address* address, const struct weir_address* prefix,
                           __u32 family, __u32 ip_bytes) {
    charge->id.words[0] = address->words[0] & prefix->words[0];
    charge->id.words[1] = address->words[1] & prefix->words[1];
    charge->scope = rule->counts_id << WEIR_KIND_BITS | family;
    charge->hash = hash_key(&charge->id, charge->scope);
    charge->amount = rule->count == WEIR_BYTES ? ip_bytes : 1;
}

INLINE void prepare_charge(struct work* work, const struct weir_rule* rule) {
    const struct client* client = &work->client;
    const struct weir_address* prefix = &rule->prefix[client->family & 1];
    if (client->family == WEIR_IPV6 && is_mapped(&client->address))
        prefix = &rule->mapped_prefix;
    charge_address(&work->charge, rule, &client->address, prefix, client->family,
                   work->packet.ip_bytes);
    work->charge.now_ns = work->now_ns;
}

INLINE void note_refusing_rule(struct work* work, const struct weir_rule* rule, __u32 index) {
    work->refusal = (struct refusal){.until_ns = work->charge.refused_until_ns,
                                     .status = rule->status,
                                     .rule = index,
                                     .action = rule->action};
}

/* Counts the charge's result. Returns whether the rule refuses; work->refusal then says how. */
INLINE bool take_result(struct work* work, const struct weir_rule* rule, __u32 index,
                        bool may_refuse) {
    const struct charge* charge = &work->charge;
    struct weir_rule_tally* tally = tally_of(rule);
    if (!tally)
        return false;
    if (charge->refused_until_ns && rule->action == WEIR_OBSERVE) {
        tally->would_limit += charge->amount;
        return false;
    }
    if (!charge->refused_until_ns || !may_refuse) {
        tally->passed += charge->amount;
        return false;
    }
    tally->limited += charge->amount;
    note_refusing_rule(work, rule, index);
    return true;
}

STAGE int try_packet_rule(struct work* work, struct weir_ruleset* ruleset, __u32 index) {
    if (!work || !ruleset)
        return false;
    const struct weir_rule* rule = rule_at(ruleset, index);
    struct charge* charge = &work->charge;
    if (rule->flags & WEIR_RULE_PRECISE)
        read_exact_time(work);
    prepare_charge(work, rule);
    struct weir_cpu_window* window = cpu_window_of(charge);
    if (window && !refuse_from_memory(window, charge, rule, work, work->generation)) {
        budget_spend(work, charge, rule);
        if (charge->refused_until_ns)
            remember_refusal(window, charge, rule, work, work->generation);
    }
    return take_result(work, rule, index, true);
}

/* Skips the per-CPU windows: a refund would leave another CPU's memory of a refusal wrong. */
STAGE int try_request_rule(struct work* work, struct weir_ruleset* ruleset, __u32 index,
                           enum hearing hearing) {
    if (!work || !ruleset)
        return false;
    const struct weir_rule* rule = rule_at(ruleset, index);
    prepare_charge(work, rule);
    if (hearing == HEAR_SPEND || hearing == HEAR_LATE) {
        budget_spend(work, &work->charge, rule);
        return take_result(work, rule, index, hearing == HEAR_SPEND);
    }
    struct weir_rule_tally* tally = tally_of(rule);
    if (!tally)
        return false;
    if (hearing == HEAR_OPAQUE) {
        tally->opaque++;
    } else if (rule->action != WEIR_OBSERVE) {
        budget_refund(&work->charge, rule);
        tally->passed--;
    }
    return false;
}

/* Both return whether a rule refused. This one tries the rules in work->untried. */
STAGE int judge_untried(struct work* work, struct weir_ruleset* ruleset) {
    for (int tried = 0; work && tried < WEIR_MAX_RULES; tried++) {
        const int index = take_first_rule(&work->untried);
        if (index < 0)
            break;
        if (try_packet_rule(work, ruleset, index))
            return true;
    }
    return false;
}

STAGE int judge_request(struct work* work, struct weir_ruleset* ruleset, enum hearing hearing) {
    if (!work || !ruleset)
        return false;
    read_exact_time(work);
    intersect(&work->untried, &work->rules, &ruleset->by_count[WEIR_REQUESTS]);
    for (int tried = 0; tried < WEIR_MAX_RULES; tried++) {
        const int index = take_first_rule(&work->untried);
        if (index < 0)
            break;
        if (try_request_rule(work, ruleset, index, hearing))
            return true;
    }
    return false;
}

/* The rules that count packets and bytes, and those that count connections if it opens one. */
INLINE bool judge_packet(struct work* work, struct weir_ruleset* ruleset, bool opens_connection) {
    const struct weir_mask* rules =
        opens_connection ? &ruleset->judging_syns : &ruleset->judging_packets;
    return intersect(&work->untried, &work->rules, rules) && judge_untried(work, ruleset);
}

/* A connection that is being answered is past the rules that reject, but not past those that drop.
 */
INLINE bool judge_turned_away(struct work* work, struct weir_ruleset* ruleset) {
    return intersect(&work->untried, &work->rules, &ruleset->judging_turned_away) &&
           judge_untried(work, ruleset);
}

INLINE bool judge_later_fragment(struct work* work, struct weir_ruleset* ruleset) {
    return intersect(&work->untried, &work->rules, &ruleset->by_count[WEIR_BYTES]) &&
           judge_untried(work, ruleset);
}

/* Counts `more` events as refused along with the one that work->refusal is about. */
INLINE void refuse_more(struct work* work, struct weir_ruleset* ruleset, __u32 more) {
    struct weir_rule_tally* tally = tally_of(&ruleset->rules[work->refusal.rule]);
    if (tally)
        tally->limited += more;
}
