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

INLINE void prepare_charge(struct work* work, const struct weir_rule* rule) {
    const struct client* client = &work->client;
    const struct weir_address* prefix = &rule->prefix[client->family & 1];
    if (client->family == WEIR_IPV6 && is_mapped(&client->address))
        prefix = &rule->mapped_prefix;

    struct charge* charge = &work->charge;
    charge->id.words[0] = client->address.words[0] & prefix->words[0];
    charge->id.words[1] = client->address.words[1] & prefix->words[1];
    charge->scope = rule->counts_id << WEIR_KIND_BITS | client->family;
    charge->hash = hash_key(&charge->id, charge->scope);
    charge->amount = rule->count == WEIR_BYTES ? work->packet.ip_bytes : 1;
    charge->now_ns = work->now_ns;
}

INLINE void spend(struct work* work, struct weir_rule* rule) {
    struct charge* charge = &work->charge;
    /* A request may be refunded, which would leave another CPU's memory of it wrong. */
    struct weir_cpu_window* window = rule->count == WEIR_REQUESTS ? NULL : cpu_window_of(charge);
    /* On a slow clock, a remembered refusal would outlast its end by up to a tick. */
    if (rule->flags & WEIR_RULE_PRECISE) {
        read_exact_time(work);
        charge->now_ns = work->now_ns;
    }
    if (window && refuse_from_memory(window, charge, work->generation))
        return;
    budget_spend(charge, rule);
    if (window && charge->refused_until_ns)
        remember_refusal(window, charge, work->generation);
}

INLINE bool refuse(struct work* work, const struct weir_rule* rule, __u32 index) {
    work->refusal = (struct refusal){.until_ns = work->charge.refused_until_ns,
                                     .status = rule->status,
                                     .rule = index,
                                     .action = rule->action};
    return true;
}

/* Returns whether the rule refuses. */
STAGE int try_rule(struct work* work, struct weir_ruleset* ruleset, __u32 index,
                   enum hearing hearing) {
    if (!work || !ruleset)
        return false;
    struct weir_rule* rule = &ruleset->rules[index % WEIR_MAX_RULES];
    struct weir_rule_tally* tally = tally_of(rule);
    if (!tally)
        return false;
    struct charge* charge = &work->charge;
    prepare_charge(work, rule);

    if (hearing == HEAR_OPAQUE) {
        tally->opaque++;
        return false;
    }
    if (hearing == HEAR_REFUND) {
        if (rule->action != WEIR_OBSERVE) {
            budget_refund(charge, rule);
            tally->passed--;
        }
        return false;
    }

    spend(work, rule);
    if (charge->refused_until_ns && rule->action == WEIR_OBSERVE) {
        tally->would_limit += charge->amount;
        return false;
    }
    if (!charge->refused_until_ns || hearing == HEAR_LATE) {
        tally->passed += charge->amount;
        return false;
    }
    tally->limited += charge->amount;
    return refuse(work, rule, index);
}

/* Empties work->untried. Returns whether a rule refused; work->refusal then says which. */
STAGE int judge(struct work* work, struct weir_ruleset* ruleset, enum hearing hearing) {
    if (!work || !ruleset)
        return false;
    for (int tried = 0; tried < WEIR_MAX_RULES; tried++) {
        const int index = take_first_rule(&work->untried);
        if (index < 0)
            break;
        if (try_rule(work, ruleset, index, hearing))
            return true;
    }
    return false;
}

INLINE bool judge_only(struct work* work, struct weir_ruleset* ruleset, enum weir_count count,
                       enum hearing hearing) {
    intersect(&work->untried, &work->rules, &ruleset->by_count[count]);
    return judge(work, ruleset, hearing);
}

/* The rules that count packets and bytes, and those that count connections if it opens one. */
INLINE bool judge_packet(struct work* work, struct weir_ruleset* ruleset, bool opens_connection) {
    work->untried = work->rules;
    subtract(&work->untried, &ruleset->by_count[WEIR_REQUESTS]);
    if (!opens_connection)
        subtract(&work->untried, &ruleset->by_count[WEIR_CONNECTIONS]);
    return judge(work, ruleset, HEAR_SPEND);
}

/* Counts `more` events as refused along with the one that work->refusal is about. */
INLINE void refuse_more(struct work* work, struct weir_ruleset* ruleset, __u32 more) {
    const struct weir_rule* rule = &ruleset->rules[work->refusal.rule];
    struct weir_rule_tally* tally = tally_of(rule);
    if (tally)
        tally->limited += more;
}
