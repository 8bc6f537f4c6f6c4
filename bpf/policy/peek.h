/*
 * Says whether a client's next request would be refused, before there is one. It charges nothing.
 */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "limiter/budget.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/rounds.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

/* When the question is asked, and how soon a budget that returns is as good as there. */
struct peek {
    __u64 now_ns;
    __u64 grace_ns;
};

__noinline int peek_at_next_rule(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                 const struct match* match, const struct peek* peek,
                                 struct verdict* verdict) {
    if (!evaluator || !ruleset || !match || !peek || !verdict)
        return 0;
    const __u32 index = take_first_rule(&evaluator->rounds.pending);
    const struct weir_rule* rule = rule_at(ruleset, index);
    const __u32 bytes = 1; /* A rule that counts them is spent when not one more fits. */
    const struct clock time = {.now_ns = peek->now_ns};
    charge_client(&evaluator->charge, rule, &match->client, bytes, &time);
    const __u64 until_ns = budget_peek(&rule->limit, &evaluator->charge, peek->grace_ns);
    struct rounds* rounds = &evaluator->rounds;
    if (until_ns && !rounds->is_refused)
        give_verdict(verdict, rule, index, until_ns, peek->now_ns);
    else if (until_ns)
        verdict->until_ns = max_u64(verdict->until_ns, until_ns);
    rounds->is_refused |= until_ns != 0;
    return has_rules(&rounds->pending) ? MORE_RULES : rounds->is_refused ? RULE_REFUSES : 0;
}

/* A loop this long is kept small and apart, because older verifiers walk every turn of it. */
__noinline int peek_at_other_rules(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                   const struct match* match, const struct peek* peek,
                                   struct verdict* verdict) {
    int result = MORE_RULES;
    for (int tried = 1; tried < WEIR_MAX_RULES && result == MORE_RULES; tried++)
        result = peek_at_next_rule(evaluator, ruleset, match, peek, verdict);
    return result;
}

/*
 * If one of the matched rules that are `among` these would refuse, fills in the verdict: the first
 * one's, with the longest wait.
 */
static __always_inline bool find_spent_rule(struct evaluator* evaluator,
                                            const struct weir_ruleset* ruleset,
                                            const struct match* match,
                                            const struct weir_mask* among, const struct peek* peek,
                                            struct verdict* verdict) {
    if (!intersect(&evaluator->rounds.pending, &match->rules, among))
        return false;
    evaluator->rounds.is_refused = false;
    int result = peek_at_next_rule(evaluator, ruleset, match, peek, verdict);
    if (result == MORE_RULES)
        result = peek_at_other_rules(evaluator, ruleset, match, peek, verdict);
    return result == RULE_REFUSES;
}

/*
 * Whether the client's next request would count towards a ban, so that its head must be read even
 * if no rule has a condition. `verdict` is room for one.
 */
__noinline int may_be_struck(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                             const struct match* match, struct verdict* verdict) {
    if (!evaluator || !ruleset || !match || !verdict)
        return false;
    const struct peek peek = {match->time.now_ns, 0};
    return find_spent_rule(evaluator, ruleset, match, &ruleset->banning_requests, &peek, verdict);
}
