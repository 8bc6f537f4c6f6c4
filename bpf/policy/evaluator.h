/*
 * What evaluating a packet and a request have in common: the charge, the counters and the verdict.
 */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "conntrack/awaited_responses.h"
#include "limiter/charge.h"
#include "policy/match.h"
#include "policy/rounds.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

/* For a refusal that no rule gives a status. */
#define DEFAULT_STATUS 503

/* Why an event is refused. */
struct verdict {
    __u64 until_ns;
    __u64 at_ns;
    struct weir_address id; /* This and the next two name the window that is full. */
    __u32 scope;
    __u32 opened;
    __u16 status;
    __u8 rule;
    __u8 action;
    __u8 is_ban; /* Of a client behind a proxy; there is no rule. */
};

static __always_inline __u64 time_until(__u64 until_ns, __u64 now_ns) {
    return until_ns - min_u64(until_ns, now_ns);
}

/* Of a request's host and path, where a rule reads them. */
struct head_hashes {
    __u64 host;
    __u64 path;
    struct weir_mask respelled; /* The rules whose `paths` it meets only by its route. */
};

/* The rules that have a pattern for one part of a head, and those that have an exception for it. */
struct pattern_hits {
    struct weir_mask matched;
    struct weir_mask excepted;
    __u64 hash; /* Of that part. */
};

/* One pass over a path. See paths.h. */
struct path_scan {
    struct weir_mask formatted; /* The rules whose pattern it spells up to a dot in this segment. */
    __u64 hash;
    __u64 whole_hash; /* Of what has been read, without the slashes and blanks at its end. */
    __u64 last_bytes; /* Of that. */
    __u32 length;
    __u32 whole_length;
    __u32 longest; /* Beyond this nothing can match. */
    __u32 start;
    __u32 end;
    __u32 shape; /* Bit 0 is for the next segment. */
    __u8 is_route;
    __u8 is_after_slash;
    __u8 skips_segment;
};

/* One request, as the rules' conditions and keys see it. */
struct request {
    struct client client; /* Behind a proxy, the one that it names. */
    struct clock time;
    struct head_hashes hashes;
};

/*
 * Room for the local variables of one evaluation, which do not fit on the stack. Once an evaluate_
 * function has returned, `limiter` still holds, and its results are the rules spent and the claims.
 */
struct evaluator {
    struct limiter limiter;
    struct rounds rounds;
    __u32 holds_gauges; /* Whether the packet opens a connection, whose end will be seen. */
    __u32 claim_count;
    struct charge charge;
    struct receipt receipt;
    struct request request;
    struct pattern_hits hits;
    struct path_scan scan;
    __u64 key_digest;
    struct claim claims[MAX_CLAIMS];
};

static __always_inline void charge_masked_address(struct charge* charge,
                                                  const struct weir_rule* rule,
                                                  const struct weir_address* address,
                                                  const struct weir_address* prefix, __u32 family,
                                                  __u32 bytes) {
    charge->id.words[0] = address->words[0] & prefix->words[0];
    charge->id.words[1] = address->words[1] & prefix->words[1];
    charge->scope = rule->scopes[family & 1];
    charge->amount = rule->count == WEIR_BYTES ? bytes : 1;
    charge->kind = CHARGE_IF_IT_FITS;
}

/* `bytes` is the amount if the rule counts them. */
static __always_inline void charge_client(struct charge* charge, const struct weir_rule* rule,
                                          const struct client* client, __u32 bytes,
                                          const struct clock* time) {
    const struct weir_address* prefix = &rule->prefix[client->family & 1];
    if (client->family == WEIR_IPV6 && weir_is_mapped(&client->address))
        prefix = &rule->mapped_prefix;
    charge_masked_address(charge, rule, &client->address, prefix, client->family, bytes);
    charge->time = *time;
}

static __always_inline void give_verdict(struct verdict* verdict, const struct weir_rule* rule,
                                         __u32 index, __u64 until_ns, __u64 at_ns) {
    verdict->until_ns = until_ns;
    verdict->at_ns = at_ns;
    verdict->status = rule->status;
    verdict->rule = index;
    verdict->action = rule->action;
    verdict->is_ban = false;
}

static __always_inline void add_to_counter(__u64* counter, __u64 amount, const enum caller caller) {
    if (caller == IN_SYSCALL)
        __sync_fetch_and_add(counter, amount);
    else
        *counter += amount;
}

static __always_inline void count_refund(const struct weir_rule* rule, __u64 amount,
                                         const enum caller caller) {
    struct weir_rule_counters* counted = rule_counters(rule->counter_index);
    if (counted)
        add_to_counter(&counted->passed, -amount, caller);
}

/*
 * Counts a charge's result under its rule. Returns whether the rule refuses it. One that comes too
 * late to be refused counts as passed.
 */
static __always_inline bool count_result(const struct weir_rule* rule, __u64 amount, bool is_over,
                                         bool is_too_late, const enum caller caller) {
    struct weir_rule_counters* counted = rule_counters(rule->counter_index);
    if (!counted)
        return false;
    const bool is_observed = is_over && rule->action == WEIR_OBSERVE;
    __u64* counter = is_observed               ? &counted->would_limit
                     : is_over && !is_too_late ? &counted->limited
                                               : &counted->passed;
    add_to_counter(counter, amount, caller);
    return is_over && !is_observed;
}
