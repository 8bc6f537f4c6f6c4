/* A request's conditions: which rules its method, host and path meet. */
#pragma once

#include "base/kernel.h"
#include "base/rule_mask.h"
#include "http/parsed_head.h"
#include "policy/evaluator.h"
#include "policy/paths.h"
#include "policy/patterns.h"
#include "weir/digest.h"
#include "weir/requests.h"
#include "weir/ruleset.h"

struct host_loop {
    struct pattern_hits* hits;
    const struct weir_ruleset* ruleset;
    const struct parsed_head* head;
};

static long hash_host_byte(__u32 index, const struct host_loop* loop) {
    const __u32 left = loop->head->at.host_length - index - 1;
    const __u64 hash = weir_roll(loop->hits->hash, *host_at(loop->head, left));
    loop->hits->hash = hash;
    const __u32 kind = left ? WEIR_PREFIX : WEIR_EXACT;
    if (loop->ruleset->head.host_patterns[(index + 1) % (WEIR_MAX_HOST + 1)] & kind)
        find_pattern(loop->ruleset, WEIR_OF_HOST | kind, hash, &loop->hits->matched);
    return LOOP_CONTINUE;
}

/* Hashes the host, and finds the patterns that it matches. */
__noinline int match_host(struct pattern_hits* hits, const struct weir_ruleset* ruleset,
                          const struct parsed_head* head) {
    if (!hits || !ruleset || !head)
        return 0;
    struct host_loop loop = {hits, ruleset, head};
    *hits = (struct pattern_hits){.hash = weir_text_seed(ruleset->head.digest_key[0])};
    return (int)bpf_loop(head->at.host_length, hash_host_byte, &loop, 0);
}

/* Takes out of `rules` those with an exception that was hit, or a condition that was not. */
static __always_inline void keep_hits(struct weir_mask* rules, const struct weir_mask* conditional,
                                      const struct pattern_hits* hits) {
#pragma unroll
    for (int word = 0; word < WEIR_MASK_WORDS; word++)
        rules->words[word] &=
            (~conditional->words[word] | hits->matched.words[word]) & ~hits->excepted.words[word];
}

/*
 * Keeps the pending rules whose conditions the head meets, and returns whether any is left. A part
 * that a server may read otherwise meets every condition and no exception.
 */
__noinline int apply_conditions(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                                const struct parsed_head* head) {
    if (!evaluator || !ruleset || !head)
        return false;
    struct weir_mask* rules = &evaluator->rounds.pending;
    struct pattern_hits* hits = &evaluator->hits;
    if (any_of(rules, &ruleset->with_methods) && !(head->at.flags & PARSED_METHOD_UNCLEAR)) {
        *hits = (struct pattern_hits){};
        find_pattern(ruleset, WEIR_OF_METHOD | WEIR_EXACT, head->at.method, &hits->matched);
        keep_hits(rules, &ruleset->with_methods, hits);
    }
    if (any_of(rules, &ruleset->reading_host)) {
        match_host(hits, ruleset, head);
        evaluator->request.hashes.host = hits->hash;
        if (!(head->at.flags & PARSED_HOST_UNCLEAR))
            keep_hits(rules, &ruleset->with_hosts, hits);
    }
    if (any_of(rules, &ruleset->reading_path)) {
        match_path(evaluator, ruleset, head);
        if (!(head->at.flags & PARSED_PATH_UNCLEAR))
            keep_hits(rules, &ruleset->with_paths, hits);
    }
    return has_rules(rules);
}
