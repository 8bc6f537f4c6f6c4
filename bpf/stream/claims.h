/* Carries a request's claims to its response. All of this needs the flow's lock. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "conntrack/awaited_responses.h"
#include "conntrack/flow.h"
#include "policy/claims.h"
#include "policy/evaluator.h"
#include "weir/ruleset.h"

/* A segment that was dropped comes again, and its requests make their claims again. */
static __always_inline void forget_claims_from(struct awaited_responses* awaited, __u16 request) {
    for (int step = 0; step < MAX_CLAIMS; step++) {
        const __u32 end = READ_ONCE(awaited->end);
        if (end == READ_ONCE(awaited->answered) ||
            (__s16)(awaited->claims[claim_place(end - 1)].request - request) < 0)
            break;
        awaited->end = end - 1;
    }
}

/*
 * Takes the evaluator's claims. One for which the flow has no room is charged at once, so that a
 * pipeline of any depth gets only so far past the limit.
 */
__noinline int await_response(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                              struct flow* flow, __u32 request) {
    if (!evaluator || !flow)
        return 0;
    struct awaited_responses* awaited =
        flow->server.flags & SERVER_AWAITED ? find_awaited(flow->hash) : NULL;
    if (!awaited)
        awaited = make_awaited(flow);
    if (!awaited)
        return 0;
    flow->server.flags |= SERVER_AWAITED;
    forget_claims_from(awaited, request);
    for (__u32 index = 0; index < MAX_CLAIMS && index < READ_ONCE(evaluator->claim_count);
         index++) {
        struct claim* claim = &evaluator->claims[index];
        claim->request = request;
        if (READ_ONCE(awaited->end) - READ_ONCE(awaited->first) < MAX_CLAIMS)
            awaited->claims[claim_place(awaited->end++)] = *claim;
        else
            settle_claim(evaluator, ruleset, claim, STATUS_UNKNOWN, evaluator->request.time.now_ns);
    }
    return 0;
}

/* Charges those that have got their status. */
__noinline int settle_answered(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                               struct flow* flow) {
    struct awaited_responses* awaited = flow ? find_awaited(flow->hash) : NULL;
    if (!awaited)
        return 0;
    for (int step = 0;
         step < MAX_CLAIMS && READ_ONCE(awaited->first) != READ_ONCE(awaited->answered); step++) {
        const __u64 place = claim_place(awaited->first++);
        settle_claim(evaluator, ruleset, &awaited->claims[place], awaited->statuses[place],
                     exact_time());
    }
    if (awaited->first == awaited->end) {
        drop_awaited(flow);
        flow->server.flags &= ~SERVER_AWAITED;
    }
    return 0;
}
