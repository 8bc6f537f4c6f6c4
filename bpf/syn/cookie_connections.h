/*
 * Answers the new connections of a client that is over a `reject` rule, with a SYN cookie and then
 * a status, so that the server gets none of them.
 */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "base/ruleset.h"
#include "conntrack/flow_index.h"
#include "parse/frame_bytes.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/peek.h"
#include "policy/recent_refusals.h"
#include "policy/request_rules.h"
#include "reply/action.h"
#include "stream/arrival.h"
#include "stream/refusals.h"
#include "syn/cookies.h"
#include "syn/syn_ack_budget.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

enum intercepted_data { LATER_DATA, FIRST_DATA, FIRST_OPAQUE_DATA };

/*
 * For a client whose budget has returned since its SYN: it may try again at once. With `is_counted`
 * the refusal goes to its first rule that rejects requests. The other rules have counted the SYN.
 */
__noinline int give_late_verdict(struct verdict* verdict, const struct weir_ruleset* ruleset,
                                 const struct match* match, int is_counted) {
    if (!verdict || !ruleset || !match)
        return 0;
    struct weir_mask rules;
    intersect(&rules, &match->rules, &ruleset->rejecting_by_address);
    const bool counts_requests = any_of(&rules, &ruleset->by_count[WEIR_REQUESTS]);
    if (counts_requests)
        intersect(&rules, &rules, &ruleset->by_count[WEIR_REQUESTS]);
    /* The rule that refused the SYN may be gone by now. */
    const int index = take_first_rule(&rules);
    *verdict =
        (struct verdict){.status = index < 0 ? DEFAULT_STATUS : rule_at(ruleset, index)->status};
    if (is_counted && counts_requests)
        count_result(rule_at(ruleset, index), 1, true, false, IN_SOFTIRQ);
    return is_counted ? COUNTED(answered_late, 0) : 0;
}

/*
 * Returns the verdict for data on a connection that was kept from the server. Its first is counted
 * as a request if a requests rule is still spent; the other rules have counted its SYN. The query
 * says whether it is cross-site.
 */
static __always_inline const struct verdict*
evaluate_intercepted(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                     const struct match* match, enum intercepted_data data,
                     struct request_query* query) {
    struct verdict* verdict = &query->verdict;
    const struct peek peek = {exact_time(), 0};
    if (!find_spent_rule(evaluator, ruleset, match, &ruleset->rejecting_by_address, &peek,
                         verdict)) {
        give_late_verdict(verdict, ruleset, match, data != LATER_DATA);
        return verdict;
    }
    if (data == LATER_DATA || ruleset->rules[verdict->rule].count != WEIR_REQUESTS)
        return verdict;
    const bool was_cross_site = query->is_cross_site;
    ask(query, VISIBLE_ADDRESS, CHARGE_SPEND, peek.now_ns)->is_cross_site = was_cross_site;
    evaluate_request(evaluator, ruleset, match, NULL, query);
    if (data == FIRST_OPAQUE_DATA)
        evaluate_request(evaluator, ruleset, match, NULL,
                         ask(query, VISIBLE_ADDRESS, CHARGE_OPAQUE, peek.now_ns));
    verdict->action = WEIR_REJECT;
    return verdict;
}

/* A TLS ClientHello or the HTTP/2 preface, neither of which could read an answer. */
static __always_inline bool starts_opaque(struct xdp_md* xdp, const struct packet* packet) {
    const void* text =
        header_at((void*)(long)xdp->data, (void*)(long)xdp->data_end, packet->payload_offset, 8);
    __u64 start = 0;
    if (text && packet->payload_bytes >= 8)
        start = load64(text);
    else
        load_bytes(xdp, AT_XDP, packet->payload_offset, &start, min_u64(packet->payload_bytes, 8),
                   8);
    return (start & 0xffff) == 0x0316 || start == 0x5448202a20495250; /* "PRI * HT" */
}

enum cookie_flag { COOKIE_COUNTED = 1 << 0, COOKIE_OPAQUE = 1 << 1 };

#define COOKIE_FLAGS 3

/* Flags under a flow's hash, which only keep a proved client from being counted twice. */
static __always_inline __u64* cookie_note_of(__u64 flow_hash) {
    struct flow_index* index = flow_index_of(flow_hash);
    return barrier_ptr(index ? &index->cookie_note : NULL);
}

static __always_inline bool is_note_of(__u64 note, __u64 flow_hash) {
    return (note ^ flow_hash) <= COOKIE_FLAGS;
}

static __always_inline int answer_with_cookie(const struct arrival* arrival,
                                              struct reply_action* action) {
    const struct packet* packet = &arrival->packet;
    __u64* earlier = cookie_note_of(arrival->flow_hash);
    if (earlier && is_note_of(*earlier, arrival->flow_hash))
        *earlier = 0;
    reply_to_client(action, packet, REPLY_SYN_ACK,
                    issue_cookie(packet, arrival->flow_hash, arrival_time(arrival)));
    action->ack = packet->seq + 1; /* Data in a SYN must be sent again. */
    return COUNTED(syn_answered, XDP_REWRITE);
}

static __always_inline __u64* note_proved_cookie(__u64 flow_hash) {
    __u64* note = cookie_note_of(flow_hash);
    if (note && !is_note_of(*note, flow_hash)) {
        *note = flow_hash & ~COOKIE_FLAGS;
        give_back_syn_ack();
    }
    return barrier_ptr(note);
}

/* For a packet that acknowledges a cookie: whether it is the first of its connection to do so. */
static __always_inline bool completes_cookie_handshake(const struct arrival* arrival) {
    const __u64* note = cookie_note_of(arrival->flow_hash);
    return (arrival->packet.ack & COOKIE_PROGRESS) == SAW_SYN &&
           !(arrival->packet.tcp_flags & TCPHDR_RST) && note &&
           !is_note_of(*note, arrival->flow_hash);
}

/* For a packet that acknowledges a cookie. `query` is room for one. */
static __always_inline int take_cookie_packet(struct xdp_md* xdp, const struct arrival* arrival,
                                              const struct weir_ruleset* ruleset,
                                              struct evaluator* evaluator,
                                              struct request_query* query,
                                              struct reply_action* action) {
    const struct packet* packet = &arrival->packet;
    const __u32 answer_seq = (packet->ack & ~COOKIE_PROGRESS) + SAW_SYN;
    if (packet->ack != answer_seq || (packet->tcp_flags & TCPHDR_RST))
        return COUNTED(after_refusal, continue_answer(action, packet, answer_seq, 0, 0));

    __u64* note = note_proved_cookie(arrival->flow_hash);
    if (!note)
        return XDP_DROP;
    if (!packet->payload_bytes)
        return COUNTED(after_refusal, packet->tcp_flags & TCPHDR_FIN && !(*note & COOKIE_COUNTED)
                                          ? reply_to_client(action, packet, REPLY_CLOSE, answer_seq)
                                          : XDP_DROP);

    const bool is_first = !(*note & COOKIE_COUNTED);
    if (is_first)
        *note |= COOKIE_COUNTED | (starts_opaque(xdp, packet) ? COOKIE_OPAQUE : 0);
    if (is_first)
        note_client_refused(&arrival->match.client.address, arrival_time(arrival));
    const bool is_opaque = *note & COOKIE_OPAQUE;
    const struct verdict* verdict = evaluate_intercepted(evaluator, ruleset, &arrival->match,
                                                         !is_first   ? LATER_DATA
                                                         : is_opaque ? FIRST_OPAQUE_DATA
                                                                     : FIRST_DATA,
                                                         query);
    count_outcome(!is_first   ? weir_outcome_after_refusal
                  : is_opaque ? weir_outcome_reset
                              : weir_outcome_answered);
    if (is_opaque)
        return reply_to_client(action, packet, REPLY_RESET_CLIENT, answer_seq);
    return reply_with_answer(action, packet, answer_seq, verdict->status,
                             time_until(verdict->until_ns, verdict->at_ns));
}
