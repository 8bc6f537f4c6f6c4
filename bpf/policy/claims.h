/* A rule with `responses` is charged when the status is known, by a claim that the request made. */
#pragma once

#include "base/kernel.h"
#include "base/ruleset.h"
#include "conntrack/awaited_responses.h"
#include "limiter/budget.h"
#include "limiter/charge.h"
#include "limiter/masked_budget.h"
#include "policy/evaluator.h"
#include "policy/history.h"
#include "weir/budget.h"
#include "weir/ruleset.h"

/* Stands for any status. */
#define STATUS_UNKNOWN 0xffff

/*
 * Fills in the receipt. It skips the deny cache: a refund would leave another CPU's memory of a
 * refusal wrong.
 */
static __always_inline void submit_charge(struct evaluator* evaluator, const struct weir_rule* rule,
                                          const enum caller caller) {
    if (caller == IN_SYSCALL)
        budget_spend_masked(&evaluator->limiter, &rule->limit, &evaluator->charge,
                            &evaluator->receipt);
    else
        budget_spend(&evaluator->limiter, &rule->limit, &evaluator->charge, &evaluator->receipt);
}

/* Of the evaluator's charge. */
static __always_inline void make_claim(struct evaluator* evaluator, __u32 rule, bool is_counted) {
    evaluator->claims[claim_place(evaluator->claim_count++)] =
        (struct claim){evaluator->charge.id, evaluator->charge.scope, rule, is_counted, 0};
}

static __always_inline bool counts_status(const struct weir_ruleset* ruleset, __u64 rule,
                                          __u64 status) {
    barrier_var(rule);
    barrier_var(status);
    return status == STATUS_UNKNOWN ||
           (status >= WEIR_NO_RESPONSE && status < 600 &&
            ruleset->responses[rule % WEIR_MAX_RULES].words[status / 64 % 8] >> status % 64 & 1);
}

static __always_inline int settle(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                  const struct claim* claim, __u32 status, __u64 now_ns,
                                  const enum caller caller) {
    if (!evaluator || !ruleset || !claim || !counts_status(ruleset, claim->rule, status))
        return 0;
    const struct weir_rule* rule = rule_at(ruleset, claim->rule);
    /* The rules may have changed since the request. */
    if (weir_counts_id_of(rule->scopes[0]) != weir_counts_id_of(claim->scope))
        return 0;
    evaluator->charge = (struct charge){
        .id = claim->id, .time = {.now_ns = now_ns}, .amount = 1, .scope = claim->scope};
    submit_charge(evaluator, rule, caller);
    if (claim->is_counted)
        note_history(rule, &evaluator->charge, false);
    return count_result(rule, claim->is_counted, false, false, caller);
}

__noinline int settle_claim(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                            const struct claim* claim, __u32 status, __u64 now_ns) {
    return settle(evaluator, ruleset, claim, status, now_ns, IN_SOFTIRQ);
}

__noinline int settle_claim_in_syscall(struct evaluator* evaluator,
                                       const struct weir_ruleset* ruleset,
                                       const struct claim* claim, __u32 status, __u64 now_ns) {
    return settle(evaluator, ruleset, claim, status, now_ns, IN_SYSCALL);
}
