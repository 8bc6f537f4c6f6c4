/*
 * Evaluates one request under the rules that count requests. It needs a match, which
 * is a client on a port, and a parsed head. It needs no packet.
 */
#pragma once

#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "http/parsed_head.h"
#include "limiter/budget.h"
#include "limiter/charge.h"
#include "limiter/masked_budget.h"
#include "policy/bans.h"
#include "policy/claims.h"
#include "policy/conditions.h"
#include "policy/evaluator.h"
#include "policy/history.h"
#include "policy/match.h"
#include "policy/proxies.h"
#include "policy/recent_refusals.h"
#include "policy/request_keys.h"
#include "policy/rounds.h"
#include "weir/budget.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

/* How much weir knows of the request. */
enum visibility {
    VISIBLE_HEAD,
    VISIBLE_CONDITIONS, /* Likewise, for the rules that have not counted it as opaque. */
    VISIBLE_ADDRESS,    /* It is left to the rules that ask for nothing more. */
    VISIBLE_OPAQUE,     /* It meets no request condition. */
    VISIBLE_NOTHING,    /* weir could not read it, so it meets them all. */
};

enum charge_mode {
    CHARGE_SPEND,
    CHARGE_LATE,   /* The server has had the request: every rule is charged what room it has. */
    CHARGE_REFUND, /* The request passed, but its segment did not. */
    CHARGE_OPAQUE, /* Only count that the connection is not HTTP/1.x. */
    CHARGE_CLAIM,  /* It has passed before. Only make its claims again. */
};

/* What is asked about a request, and the answer. */
struct request_query {
    __u64 now_ns; /* Exact. */
    __u8 visibility;
    __u8 mode;
    __u8 is_cross_site;     /* Filled in if the head is visible. */
    __u16 logged_status;    /* For a replay. Zero if it is not known. */
    struct verdict verdict; /* Filled in if the request is refused. */
};

/* Submits the evaluator's charge. Returns whether the rule has no room for it. */
static __always_inline bool charge_key(struct evaluator* evaluator, const struct weir_rule* rule,
                                       __u32 index, enum charge_mode mode, bool is_last,
                                       const enum caller caller) {
    evaluator->receipt = (struct receipt){};
    if (evaluator->charge.kind != CHARGE_ON_TRIAL ||
        (mode != CHARGE_CLAIM && would_refuse(&rule->limit, &evaluator->charge)))
        submit_charge(evaluator, rule, caller);
    if (unlikely(rule->flags & WEIR_RULE_RESPONSES) && !evaluator->receipt.refused_until_ns)
        make_claim(evaluator, index, is_last);
    return evaluator->receipt.refused_until_ns;
}

/* Makes the evaluator's charge for the request. Returns what it is counted under. */
__noinline int aim_request_charge(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                  __u32 index, const struct parsed_head* head,
                                  enum charge_mode mode) {
    if (!evaluator || !ruleset)
        return 0;
    const struct weir_rule* rule = rule_at(ruleset, index);
    const struct request* request = &evaluator->request;
    charge_client(&evaluator->charge, rule, &request->client, 0, &request->time);
    evaluator->charge.kind =
        rule->flags & WEIR_RULE_RESPONSES ? CHARGE_ON_TRIAL : kind_of_charge(&evaluator->rounds);
    if (likely(!(rule->key & WEIR_KEY_HAS_REQUEST)))
        return UNDER_ADDRESS;
    int under = digest_key(&request->hashes, &ruleset->head, rule, head, &evaluator->key_digest);
    /* Or each new spelling of a route would have a budget of its own. */
    if ((rule->key & WEIR_KEY_HAS_PATH) && has_rule(&request->hashes.respelled, index))
        under |= UNDER_ADDRESS;
    const bool is_first_time =
        mode == CHARGE_LATE || (mode == CHARGE_SPEND && evaluator->rounds.round == ROUND_OF_TRIALS);
    if ((under & UNDER_ADDRESS) && is_first_time)
        count_outcome(under & UNDER_KEY ? weir_outcome_key_ambiguous : weir_outcome_key_missing);
    return under;
}

/* Leaves the last charge that it made, and its receipt, in the evaluator. */
static __always_inline void charge_request(struct evaluator* evaluator,
                                           const struct weir_ruleset* ruleset, __u32 index,
                                           const struct parsed_head* head, enum charge_mode mode,
                                           const enum caller caller) {
    const int under = aim_request_charge(evaluator, ruleset, index, head, mode);
    const struct weir_rule* rule = rule_at(ruleset, index);
    if ((under & UNDER_ADDRESS) &&
        charge_key(evaluator, rule, index, mode, !(under & UNDER_KEY), caller))
        return;
    if (!(under & UNDER_KEY))
        return;
    struct charge* charge = &evaluator->charge;
    weir_add_digest(&charge->id, &charge->scope, rule->key & WEIR_KEY_HAS_IP,
                    rule->prefix[weir_family_of(charge->scope)].words[1], evaluator->key_digest);
    charge_key(evaluator, rule, index, mode, true, caller);
    /* A response has no head to take the label from. */
    if ((evaluator->receipt.offered || (rule->flags & WEIR_RULE_RESPONSES)) &&
        deserves_label(rule, evaluator->receipt.offered))
        write_label(charge->id.words[1], head);
}

/* The first rule to refuse says how, and the one with the longest wait until when. */
static __always_inline void refuse_request(struct evaluator* evaluator,
                                           const struct weir_rule* rule, __u32 index,
                                           struct verdict* verdict) {
    const struct charge* charge = &evaluator->charge;
    const struct receipt* receipt = &evaluator->receipt;
    if (evaluator->rounds.is_refused) {
        verdict->until_ns = max_u64(verdict->until_ns, receipt->refused_until_ns);
        return;
    }
    give_verdict(verdict, rule, index, receipt->refused_until_ns, charge->time.now_ns);
    verdict->id = charge->id;
    verdict->scope = charge->scope;
    verdict->opened = receipt->opened;
}

/* Counts what became of the evaluator's charge. Returns as end_step does. */
static __always_inline int conclude_charge(struct evaluator* evaluator,
                                           const struct weir_ruleset* ruleset, __u32 index,
                                           enum charge_mode mode, struct request_query* query,
                                           const enum caller caller) {
    const struct weir_rule* rule = rule_at(ruleset, index);
    struct rounds* rounds = &evaluator->rounds;
    const __u64 until_ns = evaluator->receipt.refused_until_ns;
    const enum charge_kind kind = evaluator->charge.kind;
    const __u32 status = query->logged_status;
    if (settings.history_keys && status && (rule->flags & WEIR_RULE_RESPONSES) &&
        !counts_status(ruleset, index, status))
        note_uncounted_refusal(&evaluator->charge, until_ns);
    else
        note_history(rule, &evaluator->charge, until_ns);
    if (unlikely(bears_on_ban(rule, kind, until_ns)) && mode == CHARGE_SPEND) {
        if (!query->is_cross_site)
            strike(ruleset, index, &evaluator->request.client, evaluator->charge.time.now_ns,
                   until_ns);
        else if (until_ns && rule->action != WEIR_OBSERVE)
            note_cross_site_refusal(&evaluator->request.client.address, query->now_ns);
    }
    if (unlikely(kind == CHARGE_GIVEN_BACK)) {
        count_refund(rule, 1, caller);
    } else if ((until_ns || kind == CHARGE_IF_IT_FITS) &&
               count_result(rule, 1, until_ns, mode == CHARGE_LATE, caller)) {
        refuse_request(evaluator, rule, index, &query->verdict);
        if (mode == CHARGE_LATE)
            rounds->is_refused = true;
        else
            note_refusal_in(rounds, true);
    } else if (!until_ns && mode == CHARGE_SPEND && !(rule->flags & WEIR_RULE_RESPONSES)) {
        note_room(rounds, index, kind);
    }
    return end_step(rounds);
}

static __always_inline int try_request_rule(struct evaluator* evaluator,
                                            const struct weir_ruleset* ruleset,
                                            const struct parsed_head* head, enum charge_mode mode,
                                            struct request_query* query, const enum caller caller) {
    const int index =
        evaluator && ruleset && query ? take_first_rule(&evaluator->rounds.pending) : -1;
    if (index < 0)
        return 0;
    if (caller == IN_SOFTIRQ && unlikely(mode == CHARGE_OPAQUE)) {
        struct weir_rule_counters* counted = rule_counters(rule_at(ruleset, index)->counter_index);
        if (counted)
            counted->opaque++;
        return MORE_RULES;
    }
    charge_request(evaluator, ruleset, index, head, mode, caller);
    return conclude_charge(evaluator, ruleset, index, mode, query, caller);
}

__noinline int try_next_request_rule(struct evaluator* evaluator,
                                     const struct weir_ruleset* ruleset,
                                     const struct parsed_head* head, enum charge_mode mode,
                                     struct request_query* query) {
    return try_request_rule(evaluator, ruleset, head, mode, query, IN_SOFTIRQ);
}

__noinline int try_next_rule_in_syscall(struct evaluator* evaluator,
                                        const struct weir_ruleset* ruleset,
                                        const struct parsed_head* head, enum charge_mode mode,
                                        struct request_query* query) {
    return try_request_rule(evaluator, ruleset, head, mode, query, IN_SYSCALL);
}

/* Keeps the pending rules that the mode is about. */
static __always_inline void begin_mode(struct evaluator* evaluator,
                                       const struct weir_ruleset* ruleset, enum charge_mode mode) {
    struct weir_mask* pending = &evaluator->rounds.pending;
    evaluator->claim_count = 0;
    begin_rounds(&evaluator->rounds, mode == CHARGE_LATE     ? ROUND_OF_CHARGES
                                     : mode == CHARGE_REFUND ? ROUND_OF_REFUNDS
                                                             : ROUND_OF_TRIALS);
    if (likely(mode == CHARGE_SPEND))
        return;
    if (mode == CHARGE_CLAIM)
        intersect(pending, pending, &ruleset->with_responses);
    else
        subtract(pending, &ruleset->with_responses);
    if (mode == CHARGE_REFUND)
        intersect(pending, pending, &ruleset->enforcing);
}

static __always_inline const struct weir_mask* rules_for(const struct weir_ruleset* ruleset,
                                                         enum visibility visibility) {
    return visibility == VISIBLE_ADDRESS      ? &ruleset->requests_by_address
           : visibility == VISIBLE_OPAQUE     ? &ruleset->requests_unconditional
           : visibility == VISIBLE_CONDITIONS ? &ruleset->requests_conditional
                                              : &ruleset->by_count[WEIR_REQUESTS];
}

static __always_inline int evaluate(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                    const struct match* match, const struct parsed_head* head,
                                    struct request_query* query, const enum caller caller) {
    if (!evaluator || !ruleset || !match || !query)
        return false;
    evaluator->request.client = match->client;
    evaluator->request.time.now_ns = query->now_ns;
    intersect(&evaluator->rounds.pending, &match->rules, rules_for(ruleset, query->visibility));
    begin_mode(evaluator, ruleset, query->mode);
    if (query->visibility > VISIBLE_CONDITIONS)
        head = NULL;
    if (head)
        query->is_cross_site = is_cross_site(head);
    if (is_proxy(match)) {
        const int outcome = match_proxied_client(evaluator, ruleset, match, head, &query->verdict);
        if (query->mode == CHARGE_SPEND || query->mode == CHARGE_LATE)
            count_outcome(outcome);
        if (outcome == weir_outcome_banned || outcome == weir_outcome_denied)
            return true;
    }
    /* Its client is not to blame for that. */
    if (head && (head->at.flags & PARSED_LOST)) {
        subtract(&evaluator->rounds.pending, &ruleset->requests_conditional);
        head = NULL;
    }
    if (head && !apply_conditions(evaluator, ruleset, head))
        return false;
    int result = MORE_RULES;
    for (int tried = 0; tried < MAX_RULE_STEPS && result == MORE_RULES; tried++)
        result =
            caller == IN_SYSCALL
                ? try_next_rule_in_syscall(evaluator, ruleset, head, READ_ONCE(query->mode), query)
                : try_next_request_rule(evaluator, ruleset, head, READ_ONCE(query->mode), query);
    return result == RULE_REFUSES;
}

/*
 * Returns whether a rule or a ban refuses the request, or under CHARGE_LATE would have. The head is
 * read only if it is visible.
 */
__noinline int evaluate_request(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                const struct match* match, const struct parsed_head* head,
                                struct request_query* query) {
    return evaluate(evaluator, ruleset, match, head, query, IN_SOFTIRQ);
}

/* The same under CHARGE_SPEND or CHARGE_CLAIM, for a program that a system call runs. */
__noinline int evaluate_request_in_syscall(struct evaluator* evaluator,
                                           const struct weir_ruleset* ruleset,
                                           const struct match* match,
                                           const struct parsed_head* head,
                                           struct request_query* query) {
    return evaluate(evaluator, ruleset, match, head, query, IN_SYSCALL);
}

static __always_inline struct request_query*
ask(struct request_query* query, enum visibility visibility, enum charge_mode mode, __u64 now_ns) {
    query->now_ns = now_ns;
    query->visibility = visibility;
    query->mode = mode;
    query->is_cross_site = false;
    query->logged_status = 0;
    return query;
}

/*
 * Counts requests that were refused along with the verdict's own: `refunded` that had passed, and
 * `unseen` that no rule was asked about.
 */
static __always_inline void refuse_more(const struct weir_ruleset* ruleset,
                                        const struct verdict* verdict, __u32 refunded,
                                        __u32 unseen) {
    struct weir_rule_counters* counted = rule_counters(ruleset->rules[verdict->rule].counter_index);
    if (!counted || verdict->is_ban)
        return;
    counted->limited += refunded + unseen;
    if (unseen)
        budget_add_refusals(&verdict->id, verdict->scope, verdict->opened, unseen, verdict->at_ns);
}
