/* The rules in force, and sets of them. */
#pragma once

#include "kernel.h"
#include "weir/ruleset.h"

/* Sizes, not types: clang describes a type that only an inner map names as a bare declaration. */
struct ruleset_map {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct weir_ruleset));
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct ruleset_map);
} rulesets SEC(".maps");

/* Looked up once for each packet, so a packet meets one whole ruleset. */
INLINE struct weir_ruleset* current_ruleset(void) {
    void* inner = only_element(&rulesets);
    return inner ? only_element(inner) : NULL;
}

INLINE struct weir_rule* rule_at(struct weir_ruleset* ruleset, __u64 index) {
    OPAQUE(index);
    return &ruleset->rules[index % WEIR_MAX_RULES];
}

/* What a CPU remembers is good only while this stays the same. */
INLINE __u64 generation_of(const struct weir_ruleset* ruleset, const struct weir_switches* live) {
    return (__u64)ruleset->generation << 32 | live->epoch;
}

/* Whether any source may be allowed, banned, trusted or named by a rule. */
INLINE bool has_networks(const struct weir_ruleset* ruleset, const struct weir_switches* live) {
    return (ruleset->flags & WEIR_HAS_SOURCES) | live->overrides;
}

/* Null for an interface that is attached but not, or no longer, in the ruleset. */
INLINE const struct weir_interface* find_interface(const struct weir_ruleset* ruleset,
                                                   __u32 ifindex) {
    const struct weir_interface* interface =
        &ruleset->interfaces[weir_interface_slot(ifindex, ruleset->interface_multiplier)];
    return unproven(interface->ifindex == ifindex ? interface : NULL);
}

INLINE const struct weir_port_class* find_port_class(const struct weir_ruleset* ruleset,
                                                     __u32 protocol, __u16 port) {
    const __u32 class =
        protocol == WEIR_ICMP ? ruleset->icmp_class : ruleset->class_of_port[protocol & 1][port];
    return unproven(class ? &ruleset->classes[class % WEIR_PORT_CLASSES] : NULL);
}

/* Returns whether any rule is in both. */
INLINE bool intersect(struct weir_mask* result, const struct weir_mask* a,
                      const struct weir_mask* b) {
    __u64 any = 0;
#pragma unroll
    for (int word = 0; word < WEIR_MASK_WORDS; word++) {
        result->words[word] = a->words[word] & b->words[word];
        any |= result->words[word];
    }
    return any;
}

INLINE void unite(struct weir_mask* mask, const struct weir_mask* more) {
#pragma unroll
    for (int word = 0; word < WEIR_MASK_WORDS; word++)
        mask->words[word] |= more->words[word];
}

INLINE bool any_of(const struct weir_mask* a, const struct weir_mask* b) {
    struct weir_mask both;
    return intersect(&both, a, b);
}

/* Indexed by a De Bruijn product, because BPF has no instruction that counts trailing zeros. */
static const __u8 BIT_POSITIONS[64] = {
    0,  1,  48, 2,  57, 49, 28, 3,  61, 58, 50, 42, 38, 29, 17, 4,  62, 55, 59, 36, 53, 51,
    43, 22, 45, 39, 33, 30, 24, 18, 12, 5,  63, 47, 56, 27, 60, 41, 37, 16, 54, 35, 52, 21,
    44, 32, 23, 11, 46, 26, 40, 15, 34, 20, 31, 10, 25, 14, 19, 9,  13, 8,  7,  6};

/* Removes and returns the earliest rule, or -1. */
INLINE int take_first_rule(struct weir_mask* mask) {
#pragma unroll
    for (int word = 0; word < WEIR_MASK_WORDS; word++) {
        const __u64 bits = LOAD(mask->words[word]);
        if (!bits)
            continue;
        mask->words[word] = bits & (bits - 1);
        return word * 64 + BIT_POSITIONS[((bits & -bits) * 0x03f79d71b4cb0a89ULL) >> 58];
    }
    return -1;
}

/* What trying the first of a set of rules comes to. */
enum trial { TRIAL_PASSED, TRIAL_REFUSED, TRIAL_GOES_ON };

INLINE enum trial trial_of(bool is_refused, const struct weir_mask* untried) {
    if (is_refused)
        return TRIAL_REFUSED;
    return any_of(untried, untried) ? TRIAL_GOES_ON : TRIAL_PASSED;
}
