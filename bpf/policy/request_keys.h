/* Keys that are made of parts of a request: their digests, and their readable labels. */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "http/parsed_head.h"
#include "policy/evaluator.h"
#include "weir/requests.h"
#include "weir/ruleset.h"

#define LABELS 8192

/* What a rule counts a request under. An ambiguous key is counted under both. */
enum count_under { UNDER_ADDRESS = 1 << 0, UNDER_KEY = 1 << 1 };

/* By digest. Busy keys renew theirs, so those that `stats` shows have one. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, LABELS);
    __type(key, __u64);
    __type(value, struct weir_label);
} labels SEC(".maps");

/* Linux 6.1 takes no map value from a global function's argument, so entries start as this. */
static const struct weir_label BLANK_LABEL;

__noinline int write_label(__u64 digest, const struct parsed_head* head) {
    struct weir_label* label = bpf_map_lookup_elem(&labels, &digest);
    if (!label) {
        bpf_map_update_elem(&labels, &digest, &BLANK_LABEL, BPF_NOEXIST);
        label = bpf_map_lookup_elem(&labels, &digest);
    }
    if (!label || !head)
        return 0;
    for (__u32 at = 0; at < sizeof(label->host); at += 8)
        *(unaligned64*)(label->host + at) = load64(head->host + at);
    for (__u32 at = 0; at < sizeof(label->path); at += 8)
        *(unaligned64*)(label->path + at) = load64(head->path + at);
    label->host_length = head->at.host_length;
    label->path_length = head->at.path_length;
    return 0;
}

/* Whether a key that has offered so much has just become busy enough, again, to need its label. */
static __always_inline bool deserves_label(const struct weir_rule* rule, __u64 offered) {
    return (rule->key & (WEIR_KEY_HAS_HOST | WEIR_KEY_HAS_PATH)) &&
           (!(offered & (offered - 1)) || offered % 64 == 0 || offered == rule->limit.units + 1);
}

/* Returns what the request is counted under. With UNDER_KEY, it fills in the digest. */
__noinline int digest_key(const struct head_hashes* hashes,
                          const struct weir_head_rules* head_rules, const struct weir_rule* rule,
                          const struct parsed_head* head, __u64* digest) {
    if (!hashes || !digest || !head_rules || !rule || !head)
        return UNDER_ADDRESS;
    const struct head_progress* at = &head->at;
    const bool by_host = rule->key & WEIR_KEY_HAS_HOST;
    const bool by_path = rule->key & WEIR_KEY_HAS_PATH;
    if ((rule->fields & ~at->seen) || (by_host && !at->host_length) ||
        (by_path && !at->path_length))
        return UNDER_ADDRESS;

    const __u64* secret = head_rules->digest_key;
    *digest = 0;
#pragma unroll
    for (int field = 0; field < WEIR_MAX_FIELDS && rule->fields >> field; field++)
        *digest += READ_ONCE(head->values[field]) & ones_if_below(0, rule->fields >> field & 1);
    if (by_host)
        *digest += weir_digest_text(secret[0], secret[1], hashes->host, WEIR_OF_HOST);
    if (by_path)
        *digest += weir_digest_text(secret[0], secret[1], hashes->path, WEIR_OF_PATH);
    /* A step back takes nothing out of that hash, so one path could have many. */
    const bool has_stale_tail = at->path_tail && (at->flags & PARSED_DOT_SEGMENT);
    const bool is_ambiguous = (rule->fields & at->ambiguous) ||
                              (by_host && (at->flags & PARSED_HOST_UNCLEAR)) ||
                              (by_path && ((at->flags & PARSED_PATH_UNCLEAR) || has_stale_tail));
    return is_ambiguous ? UNDER_KEY | UNDER_ADDRESS : UNDER_KEY;
}
