/* Answers a web server's report of a request. The report is the frame of a test run. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "conntrack/awaited_responses.h"
#include "http/head_parser.h"
#include "http/parsed_head.h"
#include "policy/claims.h"
#include "policy/evaluator.h"
#include "policy/frame_head.h"
#include "policy/match.h"
#include "policy/networks.h"
#include "policy/peek.h"
#include "policy/port_activity.h"
#include "policy/proxies.h"
#include "policy/request_rules.h"
#include "weir/layout.h"
#include "weir/report.h"
#include "weir/ruleset.h"

/* On Linux 6.1 a packet can interrupt a report, and under full preemption so can another report. */
#define REPORT_CONTEXTS (ADDRESS_CACHES - 1)
#define STATUS_TOO_EARLY 425

struct report_context {
    __u64 is_taken;
    struct weir_report report;
    struct match match;
    struct request_query query;
    struct evaluator evaluator;
    struct frame_head reader;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, REPORT_CONTEXTS);
    __type(key, __u32);
    __type(value, struct report_context);
} report_contexts SEC(".maps");

/* Returns whether it took this one. */
__noinline int take_report_context(__u32 index) {
    struct report_context* context = lookup_index(&report_contexts, index);
    if (!context || __sync_val_compare_and_swap(&context->is_taken, 0, 1))
        return false;
    context->match.address_cache = 1 + index;
    return true;
}

static __always_inline void parse_reported_head(struct xdp_md* xdp, struct report_context* context,
                                                const struct weir_ruleset* ruleset) {
    struct frame_head* reader = &context->reader;
    reader->loaded = sizeof(context->report);
    reader->end = bpf_xdp_get_buff_len(xdp);
    parse_frame_head(xdp, reader, ruleset, &context->match);
    const __u16 flags = context->report.flags;
    if (unlikely(flags & WEIR_REPORT_UNSERVED))
        reader->head.at.flags &= ~(PARSED_PATH_UNCLEAR | PARSED_HOST_UNCLEAR);
    else if (unlikely(flags & WEIR_REPORT_HEAD_CUT) && reader->end > sizeof(context->report))
        doubt_the_rest(&reader->head.at);
}

/* Returns the family, and rewrites an IPv4 address as a packet would have it. */
static __always_inline __u32 unmap(struct weir_address* address) {
    if (!weir_is_mapped(address))
        return WEIR_IPV6;
    *address = (struct weir_address){{address->words[1] >> 32, 0}};
    return WEIR_IPV4;
}

__noinline int is_from_gateway(const struct weir_report* report,
                               const struct weir_ruleset* ruleset) {
    if (!report)
        return false;
    struct weir_address client = report->client;
    const __u32 family = unmap(&client);
    return is_own_address(ruleset, &client, family);
}

/* Returns whether any of the port's rules covers the server and so may cover the client. */
__noinline int match_report(struct report_context* context, const struct weir_ruleset* ruleset,
                            const struct weir_port_class* port) {
    const struct weir_switches* live = lookup_single(&switches);
    if (!context || !ruleset || !port || !live)
        return false;
    struct match* match = &context->match;
    struct weir_address server = context->report.server;
    const __u32 server_family = unmap(&server);
    if (!match_port(match, port, &ruleset->any_interface, generation_of(ruleset, live),
                    (struct clock){.now_ns = context->query.now_ns}) ||
        !match_destination(match, ruleset, &server, server_family))
        return false;
    struct weir_address client = context->report.client;
    const __u32 family = unmap(&client);
    match_client(match, ruleset, live, &client, family);
    return true;
}

enum finding { FINDING_EXEMPT, FINDING_BANNED, FINDING_COUNTABLE };

/* Readies the context's query. For a ban, it fills in the verdict. */
__noinline int read_report(struct xdp_md* xdp, struct report_context* context,
                           const struct weir_ruleset* ruleset, const struct weir_port_class* port) {
    if (!context || !ruleset)
        return FINDING_EXEMPT;
    const struct match* match = &context->match;
    const bool is_new = !(context->report.flags & WEIR_REPORT_REPEATED);
    struct request_query* query = ask(&context->query, VISIBLE_ADDRESS,
                                      is_new ? CHARGE_SPEND : CHARGE_CLAIM, context->query.now_ns);
    if (is_new)
        COUNT(reported);

    if (!match_report(context, ruleset, port))
        return FINDING_EXEMPT;
    if (match->client.flags & WEIR_ALLOWED)
        return COUNTED(allowed, FINDING_EXEMPT);
    /* Whom a head names that was not read to its end may be the client's own word. */
    if (is_proxy(match) && (context->report.flags & WEIR_REPORT_UNSERVED))
        return FINDING_EXEMPT;
    const bool is_own = !is_proxy(match) && is_from_gateway(&context->report, ruleset);
    note_client_on(context->report.port, is_own);
    if (is_own)
        return COUNTED(own_address, FINDING_EXEMPT);
    if (match->client.flags & WEIR_BANNED) {
        query->verdict = (struct verdict){.until_ns = match->ban_ends_ns, .is_ban = true};
        count_outcome(outcome_of_ban(match->client.flags));
        return FINDING_BANNED;
    }
    if (needs_head(match, ruleset) ||
        may_be_struck(&context->evaluator, ruleset, match, &query->verdict)) {
        parse_reported_head(xdp, context, ruleset);
        query->visibility = VISIBLE_HEAD;
    }
    return FINDING_COUNTABLE;
}

/*
 * Settles the request's claims if it has a status. If not, returns the classes that they wait for.
 */
__noinline int take_status(struct report_context* context, const struct weir_ruleset* ruleset,
                           __u32 status) {
    int wanted = 0;
    for (__u32 index = 0; context && ruleset && index < MAX_CLAIMS &&
                          index < READ_ONCE(context->evaluator.claim_count);
         index++) {
        const struct claim* claim = &context->evaluator.claims[index];
        if (status)
            settle_claim_in_syscall(&context->evaluator, ruleset, claim, status,
                                    context->query.now_ns);
        else
            wanted |= rule_at(ruleset, claim->rule)->status_classes;
    }
    return wanted;
}

/* Returns whether the request is refused, and if so fills in the query's verdict. */
static __always_inline bool judge_report(struct xdp_md* xdp, struct report_context* context,
                                         const struct weir_ruleset* ruleset,
                                         const struct weir_port_class* port, __u32 status) {
    const enum finding finding = read_report(xdp, context, ruleset, port);
    if (finding != FINDING_COUNTABLE)
        return finding == FINDING_BANNED;
    context->query.logged_status = status;
    if (evaluate_request_in_syscall(&context->evaluator, ruleset, &context->match,
                                    &context->reader.head, &context->query))
        return true;
    if (unlikely(context->evaluator.claim_count))
        context->report.status = take_status(context, ruleset, status);
    return false;
}

__noinline int write_refusal(struct weir_report* report, const struct weir_ruleset* ruleset,
                             const struct weir_port_class* port,
                             const struct request_query* query) {
    if (!report || !ruleset || !port || !query)
        return 0;
    const struct verdict* verdict = &query->verdict;
    struct weir_mask rules = port->rules;
    const __u32 index = verdict->is_ban ? take_first_rule(&rules) : verdict->rule;
    report->answer = WEIR_REPORT_REFUSE;
    report->status = rule_at(ruleset, index)->status;
    report->retry_after_s = seconds_to_wait(time_until(verdict->until_ns, query->now_ns));
    if (verdict->is_ban)
        __builtin_memcpy(report->rule, "(ban)", sizeof("(ban)"));
    else
        __builtin_memcpy(report->rule, client_rule_at(ruleset, index)->name, sizeof(report->rule));
    return 0;
}

static __always_inline void answer_report(struct xdp_md* xdp, struct report_context* context) {
    struct weir_report* report = &context->report;
    const struct weir_ruleset* ruleset = current_ruleset();
    if (!ruleset || bpf_xdp_load_bytes(xdp, 0, report, sizeof(*report)) ||
        report->format != WEIR_REPORT_FORMAT)
        return;
    const __u32 status = report->status;
    report->status = 0;
    report->answer = WEIR_REPORT_PASS;
    const struct weir_port_class* port = find_port_class(ruleset, WEIR_TCP, report->port);
    context->query.now_ns = exact_time();
    note_report_on(report->port, context->query.now_ns);
    if (!port || !(port->flags & WEIR_PORT_REPORTED)) {
        /* With port 0 a server only asks whether weir is there. */
        if (report->port)
            note_client_on(report->port, COUNTED(report_ignored, is_from_gateway(report, ruleset)));
    } else if (unlikely(report->flags & WEIR_REPORT_EARLY_DATA)) {
        report->answer = WEIR_REPORT_REFUSE;
        report->status = COUNTED(too_early, STATUS_TOO_EARLY);
    } else if (judge_report(xdp, context, ruleset, port, status)) {
        write_refusal(report, ruleset, port, &context->query);
    }
    bpf_xdp_store_bytes(xdp, 0, report, sizeof(*report));
}

static __always_inline void take_report(struct xdp_md* xdp) {
    __u32 index = 0;
    while (index < REPORT_CONTEXTS && !take_report_context(index))
        index++;
    barrier_var(index);
    struct report_context* context = lookup_index(&report_contexts, index);
    if (!context) {
        const __u16 answer = COUNTED(table_busy, WEIR_REPORT_PASS);
        bpf_xdp_store_bytes(xdp, offsetof(struct weir_report, answer), (void*)&answer,
                            sizeof(answer));
        return;
    }
    answer_report(xdp, context);
    weir_barrier();
    WRITE_ONCE(context->is_taken, 0);
}
