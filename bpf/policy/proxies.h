/* The client behind a trusted proxy. */
#pragma once

#include "base/hash.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "http/forwarded.h"
#include "http/parsed_head.h"
#include "policy/evaluator.h"
#include "policy/match.h"
#include "policy/networks.h"
#include "weir/counters.h"
#include "weir/layout.h"
#include "weir/requests.h"
#include "weir/ruleset.h"

/* After this many, the older half of a vote is forgotten. */
#define MOST_VOTES 4096

/* Lets `status` see a load balancer that names itself after each client. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_forwarded_vote);
} forwarded_votes SEC(".maps");

static __always_inline void vote_for_client(const struct parsed_head* head, __u32 generation) {
    struct weir_forwarded_vote* vote = lookup_single(&forwarded_votes);
    if (!vote)
        return;
    if (vote->generation != generation)
        *vote = (struct weir_forwarded_vote){.generation = generation};
    if (++vote->requests > MOST_VOTES) {
        vote->requests /= 2;
        vote->lead /= 2;
    }
    if (!vote->lead) {
        vote->leader = head->client;
        vote->family = head->client_family;
        vote->changes = 0;
    }
    if (!same_address(&vote->leader, &head->client)) {
        vote->lead--;
        return;
    }
    vote->lead++;
    vote->changes += vote->hop_before != head->hop_before;
    vote->hop_before = head->hop_before;
}

/*
 * For each address that the head parser finds. The last that is not a trusted proxy is the client,
 * or if all are, the first. What comes before one that cannot be read is no better.
 */
__noinline int take_forwarded_address(struct parsed_head* head, const struct weir_ruleset* ruleset,
                                      const struct match* match) {
    if (!head || !ruleset || !match)
        return 0;
    struct weir_address address;
    const int family = is_proxy(match) ? finish_address(&head->forwarded, &address) : -1;
    head->forwarded = (struct address_reader){};
    const __u32 flags = head->at.flags;
    if (family < 0) {
        head->at.flags = (flags & ~PARSED_HAS_CLIENT) | PARSED_CLIENT_UNREADABLE;
        return 0;
    }
    const struct known_address* known =
        match_address(match, ruleset, &address, WEIR_SOURCE + family);
    if (!known || ((known->network.flags & WEIR_TRUSTED) &&
                   (flags & (PARSED_HAS_CLIENT | PARSED_CLIENT_UNREADABLE))))
        return 0;
    head->hop_before =
        flags & PARSED_HAS_CLIENT ? head->client.words[0] + head->client.words[1] : 0;
    head->client = address;
    head->client_family = family;
    head->at.flags = (flags & ~PARSED_CLIENT_UNREADABLE) | PARSED_HAS_CLIENT;
    return 0;
}

/*
 * Makes the request that of the client whom the head names, and keeps the pending rules that cover
 * it. Returns the outcome to count. For a ban, it fills in the verdict.
 */
__noinline int match_proxied_client(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                    const struct match* match, const struct parsed_head* head,
                                    struct verdict* verdict) {
    if (!evaluator || !ruleset || !match || !verdict)
        return weir_outcome_proxy_itself;
    const __u32 flags = head ? head->at.flags : 0;
    /* It has a client whom weir cannot tell, so it counts under the proxy. */
    if (flags & PARSED_CLIENT_UNREADABLE)
        return weir_outcome_client_unreadable;
    struct weir_mask* pending = &evaluator->rounds.pending;
    const struct known_address* known = NULL;
    if (head && (flags & PARSED_HAS_CLIENT)) {
        evaluator->request.client = client_at(&head->client, head->client_family);
        vote_for_client(head, ruleset->generation);
        if (is_own_address(ruleset, &head->client, head->client_family)) {
            *pending = (struct weir_mask){};
            return weir_outcome_own_address;
        }
        known = match_address(match, ruleset, &head->client, WEIR_SOURCE + head->client_family);
    }
    if (known && !(known->network.flags & ~WEIR_TRUSTED)) {
        intersect(pending, pending, &known->network.rules);
        return weir_outcome_proxied;
    }
    *pending = (struct weir_mask){};
    if (!known)
        return weir_outcome_proxy_itself;
    if (known->network.flags & WEIR_ALLOWED)
        return weir_outcome_allowed;
    *verdict = (struct verdict){.until_ns = known->good_until_ns,
                                .at_ns = evaluator->request.time.now_ns,
                                .status = DEFAULT_STATUS,
                                .is_ban = true};
    return outcome_of_ban(known->network.flags);
}
