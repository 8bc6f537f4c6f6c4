/* Charges the connections rules for a connection when it has proved its address, and not before. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/counters.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "conntrack/handshakes.h"
#include "conntrack/proved_clients.h"
#include "parse/headers.h"
#include "parse/packet.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/packet_rules.h"
#include "policy/peek.h"
#include "policy/port_activity.h"
#include "policy/recent_refusals.h"
#include "policy/unproved_syns.h"
#include "reply/action.h"
#include "stream/arrival.h"
#include "stream/open_connections.h"
#include "stream/proof.h"
#include "stream/refusals.h"
#include "stream/server_cookies.h"
#include "syn/cookie_connections.h"
#include "syn/retransmissions.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/ruleset.h"

/* For a SYN that has proved nothing. Returns as ask_about_syn does. */
static __always_inline int admit_unproved_syn(const struct arrival* arrival,
                                              const struct weir_ruleset* ruleset,
                                              struct evaluator* evaluator, bool has_ticket,
                                              struct verdict* verdict) {
    const struct match* match = &arrival->match;
    const struct weir_address* client = &match->client.address;
    /* Most of a flood from many addresses ends here, before it has touched a key of its own. */
    const bool is_flooded =
        !has_ticket && ask_about_syn(evaluator, ruleset, match, &ruleset->metered_by_pool,
                                     ASK_IF_FLOODED, verdict);
    if (is_flooded && !draw_credit(client, arrival_time(arrival), 0) &&
        !is_retransmitted_syn(&arrival->packet, arrival_time(arrival)))
        return NEEDS_PROOF;

    const int over = ask_about_syn(evaluator, ruleset, match, &ruleset->limiting_connections,
                                   ASK_COUNT, verdict);
    if (over || has_ticket)
        return over;
    if (!ask_about_syn(evaluator, ruleset, match, &ruleset->metered_by_client, ASK_METER,
                       verdict)) {
        if (!ask_about_syn(evaluator, ruleset, match, &ruleset->metered_by_pool, ASK_METER,
                           verdict))
            return 0;
        if (draw_credit(client, arrival_time(arrival), 1))
            return COUNTED(syn_trusted, 0);
    }
    if (!is_retransmitted_syn(&arrival->packet, arrival_time(arrival)) ||
        ask_about_syn(evaluator, ruleset, match, &ruleset->metered, ASK_RETRANSMISSIONS, verdict))
        return NEEDS_PROOF;
    return COUNTED(syn_persisted, 0);
}

/* One connection is one refusal, however often it tries. */
static __always_inline bool is_still_refused(const struct arrival* arrival,
                                             const struct weir_ruleset* ruleset,
                                             struct evaluator* evaluator,
                                             const struct handshake* handshake,
                                             struct verdict* verdict) {
    if (likely(!(handshake->flags & HANDSHAKE_REFUSED)))
        return false;
    const struct peek peek = {exact_time(), 0};
    return find_spent_rule(evaluator, ruleset, &arrival->match, &ruleset->limiting_connections,
                           &peek, verdict);
}

/*
 * For the ACK of a SYN-ACK that weir has not seen. Either it left another way, or this is forged.
 * So these have a count of their own, which cannot harm a client whose replies are seen.
 */
static __always_inline bool admit_unheard_handshake(const struct arrival* arrival,
                                                    const struct weir_ruleset* ruleset,
                                                    struct evaluator* evaluator,
                                                    struct handshake* handshake,
                                                    struct verdict* verdict) {
    const bool is_new = !(handshake->flags & HANDSHAKE_UNHEARD);
    if (!is_new && !(handshake->flags & HANDSHAKE_REFUSED))
        return true;
    if (is_new) {
        COUNT(syn_unprovable);
        note_unseen_reply(arrival->packet.destination_port, arrival_time(arrival));
    }
    const bool is_over = ask_about_syn(evaluator, ruleset, &arrival->match, &ruleset->metered,
                                       is_new ? ASK_UNHEARD : ASK_UNHEARD_AGAIN, verdict);
    handshake->flags = (handshake->flags & ~HANDSHAKE_REFUSED) | HANDSHAKE_UNHEARD |
                       (is_over ? HANDSHAKE_REFUSED : 0);
    return !is_over;
}

/* For a packet that does not complete the handshake. Returns whether it may pass. */
static __always_inline bool admit_stray_packet(const struct arrival* arrival,
                                               const struct weir_ruleset* ruleset,
                                               struct evaluator* evaluator,
                                               struct handshake* handshake,
                                               struct verdict* verdict) {
    const struct packet* packet = &arrival->packet;
    /* After this the same SYN is a new connection, or one would pay for any number of them. */
    handshake->flags &= ~HANDSHAKE_SYN_PASSED;
    if (!(handshake->flags & HANDSHAKE_UNPAID) || !is_plain_ack(packet))
        return true;
    if (!(handshake->flags & HANDSHAKE_ANSWERED))
        return admit_unheard_handshake(arrival, ruleset, evaluator, handshake, verdict);
    const struct opening opening = {handshake->client_isn + 1, handshake->server_isn + 1};
    const bool evades = shifts_opening(opening, packet->seq, packet->ack) &&
                        any_of(&arrival->match.rules, &ruleset->limiting_connections);
    return evades ? COUNTED(evasive, false) : true;
}

enum admission {
    ADMISSION_NONE, /* The packet completes no handshake, and may pass. */
    ADMISSION_GRANTED,
    ADMISSION_WITHHELD, /* As with a dropped SYN, the client tries again. */
    ADMISSION_REJECTED, /* answer_rejected_handshake takes it from here. */
};

/* For any packet but a SYN, on a port whose connections are counted. `verdict` is room for one. */
__noinline int admit_handshake(const struct arrival* arrival, const struct weir_ruleset* ruleset,
                               struct evaluator* evaluator, struct verdict* verdict) {
    struct handshake* handshake = arrival ? find_handshake(arrival->flow_hash) : NULL;
    if (!handshake || !ruleset || !evaluator || !verdict)
        return ADMISSION_NONE;
    /* The client's reset frees the server's half. */
    if (unlikely(handshake->flags & HANDSHAKE_CLOSED))
        return arrival->packet.tcp_flags & TCPHDR_RST ? ADMISSION_NONE : ADMISSION_REJECTED;
    if (!completes_handshake(&arrival->packet, handshake))
        return admit_stray_packet(arrival, ruleset, evaluator, handshake, verdict)
                   ? ADMISSION_NONE
                   : ADMISSION_WITHHELD;
    if (is_still_refused(arrival, ruleset, evaluator, handshake, verdict))
        return COUNTED(after_refusal,
                       verdict->action == WEIR_REJECT ? ADMISSION_REJECTED : ADMISSION_WITHHELD);
    /* A connection that is still counted under these ports has ended, or this is its ACK again. */
    if (arrival->port_flags & WEIR_PORT_OPEN)
        end_connection_of(arrival->flow_hash, arrival_time(arrival));
    const struct weir_mask* rules = barrier_ptr(handshake->flags & HANDSHAKE_UNPAID
                                                    ? &ruleset->connection_rules
                                                    : &ruleset->by_count[WEIR_OPEN_CONNECTIONS]);
    if (evaluate_connection(evaluator, ruleset, &arrival->match, rules, verdict)) {
        handshake->flags |= HANDSHAKE_REFUSED;
        return verdict->action == WEIR_REJECT ? ADMISSION_REJECTED : ADMISSION_WITHHELD;
    }
    handshake->flags &= ~(HANDSHAKE_SYN_PASSED | HANDSHAKE_UNPAID | HANDSHAKE_REFUSED);
    /* Under a requests rule it goes on to become a flow. */
    if (!any_of(&arrival->match.rules, &ruleset->by_count[WEIR_REQUESTS])) {
        release_handshake(handshake);
        note_proof(&arrival->match.client.address, arrival_time(arrival));
    }
    return ADMISSION_GRANTED;
}

/*
 * For a handshake that the server answered, and for which a `reject` rule then had no room. Until
 * its client says something it may still get in.
 */
__noinline int answer_rejected_handshake(struct xdp_md* xdp, const struct arrival* arrival,
                                         const struct weir_ruleset* ruleset,
                                         struct evaluator* evaluator, struct reply_action* action) {
    struct handshake* handshake = arrival ? find_handshake(arrival->flow_hash) : NULL;
    if (!handshake || !ruleset || !evaluator || !action)
        return XDP_DROP;
    const struct packet* packet = &arrival->packet;
    const __u32 answer_seq = handshake->server_isn + 1;
    const bool is_first = !(handshake->flags & HANDSHAKE_CLOSED);
    if (!is_plain_ack(packet) || packet->ack - answer_seq > MAX_ANSWER_BYTES ||
        (is_first && !packet->payload_bytes))
        return XDP_DROP;
    handshake->flags |= HANDSHAKE_CLOSED;
    if (is_first)
        note_client_refused(&arrival->match.client.address, arrival_time(arrival));
    if (packet->ack == answer_seq && packet->payload_bytes && starts_opaque(xdp, packet))
        return COUNTED(reset, reply_to_client(action, packet, REPLY_RESET_CLIENT, answer_seq));
    count_outcome(is_first ? weir_outcome_answered : weir_outcome_after_refusal);
    const struct peek peek = {exact_time(), 0};
    struct verdict verdict = {};
    if (!find_spent_rule(evaluator, ruleset, &arrival->match, &ruleset->rejecting_by_address, &peek,
                         &verdict))
        give_late_verdict(&verdict, ruleset, &arrival->match, false);
    return continue_answer(action, packet, answer_seq, verdict.status,
                           time_until(verdict.until_ns, peek.now_ns));
}
