/* Evaluates one packet under the rules that count packets, bytes or connections. */
#pragma once

#include "base/bits.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "limiter/budget.h"
#include "limiter/charge.h"
#include "limiter/deny_cache.h"
#include "policy/bans.h"
#include "policy/evaluator.h"
#include "policy/history.h"
#include "policy/match.h"
#include "policy/rounds.h"
#include "weir/limit.h"
#include "weir/ruleset.h"

static __always_inline void charge_packet(struct charge* charge, const struct weir_rule* rule,
                                          const struct match* match, __u32 bytes) {
    charge_client(charge, rule, &match->client, bytes, &match->time);
    if (rule->limit.flags & WEIR_LIMIT_EXACT_TIME)
        charge->time.now_ns = exact_time();
}

/* Both return until when the evaluator's charge is refused, or zero. This asks the deny cache. */
static __always_inline __u64 recall_charge(struct evaluator* evaluator, const struct match* match) {
    return recall_refusal(&evaluator->charge, match->generation, &evaluator->receipt);
}

static __always_inline __u64 spend_charge(struct evaluator* evaluator, const struct match* match,
                                          const struct weir_limit* limit) {
    budget_spend(&evaluator->limiter, limit, &evaluator->charge, &evaluator->receipt);
    remember_refusal(limit, &evaluator->charge, &evaluator->receipt, match->generation);
    return evaluator->receipt.refused_until_ns;
}

static __always_inline __u64 submit_packet_charge(struct evaluator* evaluator,
                                                  const struct match* match,
                                                  const struct weir_limit* limit) {
    const struct charge* charge = &evaluator->charge;
    /* A rule that had its trial has asked the cache. */
    const __u64 until_ns =
        evaluator->rounds.round == ROUND_OF_TRIALS ? recall_charge(evaluator, match) : 0;
    if (until_ns || (charge->kind == CHARGE_ON_TRIAL && !would_refuse(limit, charge)))
        return until_ns;
    return spend_charge(evaluator, match, limit);
}

__noinline int try_next_packet_rule(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                    const struct match* match, __u32 bytes,
                                    struct verdict* verdict) {
    if (!evaluator || !ruleset || !match || !verdict)
        return 0;
    struct rounds* rounds = &evaluator->rounds;
    const __u32 index = take_first_rule(&rounds->pending);
    const struct weir_rule* rule = rule_at(ruleset, index);
    struct charge* charge = &evaluator->charge;
    charge_packet(charge, rule, match, bytes);
    const bool only_asks =
        unlikely(rule->count == WEIR_OPEN_CONNECTIONS) && !evaluator->holds_gauges;
    charge->kind = only_asks ? CHARGE_ON_TRIAL : kind_of_charge(rounds);
    const __u64 until_ns = submit_packet_charge(evaluator, match, &rule->limit);
    note_history(rule, charge, until_ns);
    if (unlikely(bears_on_ban(rule, charge->kind, until_ns)))
        strike(ruleset, index, &match->client, charge->time.now_ns, until_ns);
    if (unlikely(charge->kind == CHARGE_GIVEN_BACK)) {
        count_refund(rule, charge->amount, IN_SOFTIRQ);
    } else if ((until_ns || charge->kind == CHARGE_IF_IT_FITS) &&
               count_result(rule, charge->amount, until_ns, false, IN_SOFTIRQ)) {
        give_verdict(verdict, rule, index, until_ns, charge->time.now_ns);
        note_refusal_in(rounds, false);
    } else if (!until_ns && !only_asks) {
        note_room(rounds, index, charge->kind);
    }
    return end_step(rounds);
}

/* A loop this long is kept small and apart, because older verifiers walk every turn of it. */
__noinline int try_other_packet_rules(struct evaluator* evaluator,
                                      const struct weir_ruleset* ruleset, const struct match* match,
                                      __u32 bytes, struct verdict* verdict) {
    int result = MORE_RULES;
    for (int tried = 1; tried < MAX_RULE_STEPS && result == MORE_RULES; tried++)
        result = try_next_packet_rule(evaluator, ruleset, match, bytes, verdict);
    return result;
}

#define MOST_FETCHED 4

/* For an event under several rules. It is only a hint, so it may be wrong about a rare key. */
__noinline int fetch_pending_slots(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                   const struct match* match) {
    if (!evaluator || !ruleset || !match)
        return 0;
    const __u32 family = match->client.family & 1;
    __u64 left = evaluator->rounds.pending.words[0];
    for (int fetched = 0; fetched < MOST_FETCHED && left; fetched++, left &= left - 1) {
        const struct weir_rule* rule = rule_at(ruleset, lowest_bit(left));
        charge_masked_address(&evaluator->charge, rule, &match->client.address,
                              &rule->prefix[family], family, 0);
        fetch_slot(&evaluator->charge);
    }
    return 0;
}

static __always_inline bool evaluate_event(struct evaluator* evaluator,
                                           const struct weir_ruleset* ruleset,
                                           const struct match* match, const struct weir_mask* among,
                                           __u32 bytes, bool holds_gauges,
                                           struct verdict* verdict) {
    if (!intersect(&evaluator->rounds.pending, &match->rules, among) && !holds_gauges)
        return false;
    if (has_several_rules(&evaluator->rounds.pending))
        fetch_pending_slots(evaluator, ruleset, match);
    begin_rounds(&evaluator->rounds, ROUND_OF_TRIALS);
    evaluator->holds_gauges = holds_gauges;
    if (holds_gauges && !has_rules(&evaluator->rounds.pending))
        return false;
    int result = try_next_packet_rule(evaluator, ruleset, match, bytes, verdict);
    if (result == MORE_RULES)
        result = try_other_packet_rules(evaluator, ruleset, match, bytes, verdict);
    return result == RULE_REFUSES;
}

/*
 * Charges the matched rules that are `among` these, and only asks those that count open
 * connections. If one refuses, fills in the verdict.
 */
static __always_inline bool evaluate_packet(struct evaluator* evaluator,
                                            const struct weir_ruleset* ruleset,
                                            const struct match* match,
                                            const struct weir_mask* among, __u32 bytes,
                                            struct verdict* verdict) {
    return evaluate_event(evaluator, ruleset, match, among, bytes, false, verdict);
}

/* Charges those too. The caller must see to it that the units spent there come back. */
static __always_inline bool evaluate_connection(struct evaluator* evaluator,
                                                const struct weir_ruleset* ruleset,
                                                const struct match* match,
                                                const struct weir_mask* among,
                                                struct verdict* verdict) {
    return evaluate_event(evaluator, ruleset, match, among, 0, true, verdict);
}
