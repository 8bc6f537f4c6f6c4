/* What the rules, bans and exemptions say of an address. Each CPU remembers its recent answers. */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "weir/layout.h"
#include "weir/ruleset.h"
#include "weir/translation.h"

#define CACHED_ADDRESSES 512
/* The first is for packets. A report, which they can interrupt, takes one of the others. */
#define ADDRESS_CACHES 4
#define MAX_OVERRIDES 262144

struct network_map {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(struct weir_network_key));
    __uint(value_size, sizeof(struct weir_network));
};

/* By bank. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 2);
    __type(key, __u32);
    __array(values, struct network_map);
} networks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_OVERRIDES);
    __type(key, struct weir_network_key);
    __type(value, struct weir_override);
} overrides SEC(".maps");

/* How many bans the rules have made. Each voids what the CPUs remember of addresses. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} bans_made SEC(".maps");

struct known_address {
    struct weir_network_key key;
    struct weir_network network;
    __u64 generation;
    __u64 good_until_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, ADDRESS_CACHES* CACHED_ADDRESSES);
    __type(key, __u32);
    __type(value, struct known_address);
} address_cache SEC(".maps");

static __always_inline bool is_in_regions(const __u64 (*regions)[WEIR_REGIONS / 64],
                                          const struct weir_address* address, __u32 family) {
    __u64 region = weir_region_of(address, family);
    barrier_var(region); /* Linux 6.1 loses the bounds over an XOR. */
    region %= WEIR_REGIONS;
    return regions[family & 1][region / 64] >> region % 64 & 1;
}

static __always_inline bool may_be_listed(const struct weir_ruleset* ruleset,
                                          const struct weir_address* source, __u32 family) {
    return is_in_regions(ruleset->listed_regions, source, family);
}

/*
 * Whether it is plain, without a search, that nothing is said of the source and that it stands for
 * no other.
 */
static __always_inline bool is_ordinary_source(const struct weir_ruleset* ruleset,
                                               const struct weir_switches* live,
                                               const struct weir_address* source, __u32 family) {
    const __u64* bans = lookup_single(&bans_made);
    return !live->overrides &&
           !((ruleset->flags & WEIR_HAS_BAN_RULES) && bans && READ_ONCE(*bans)) &&
           !((ruleset->flags & WEIR_HAS_SOURCES) && may_be_listed(ruleset, source, family)) &&
           !(family == WEIR_IPV6 && weir_embedded_ipv4(source));
}

/* The ruleset's networks and patterns share one trie. */
static __always_inline const struct weir_network* find_listed(const struct weir_ruleset* ruleset,
                                                              const struct weir_network_key* key) {
    void* trie = lookup_index(&networks, ruleset->generation & 1);
    return trie ? bpf_map_lookup_elem(trie, key) : NULL;
}

/* For a client that a server names. A packet that arrives with such a source is forged. */
__noinline int is_own_address(const struct weir_ruleset* ruleset,
                              const struct weir_address* address, __u32 family) {
    if (!ruleset || !address || likely(!is_in_regions(ruleset->own_regions, address, family)))
        return false;
    const struct weir_network_key key = {WEIR_SPACE_BITS + 128, WEIR_OWN + family, *address};
    return find_listed(ruleset, &key) != NULL;
}

/* The narrowest ban or exemption that has not ended decides. */
static __always_inline void apply_overrides(struct known_address* known,
                                            struct weir_network_key* key, __u64 now_ns) {
    for (int length = 128; length >= 0; length--) {
        const struct weir_override* override = bpf_map_lookup_elem(&overrides, key);
        if (!override)
            return;
        if (override->ends_ns > now_ns) {
            known->network.flags |= weir_flags_of(override);
            known->good_until_ns = override->ends_ns;
            return;
        }
        const __u64 ban_ends_ns = override->ends_ns + weir_hidden_ban_ns(override);
        if (ban_ends_ns > now_ns) {
            known->network.flags |= WEIR_BANNED;
            known->good_until_ns = ban_ends_ns;
            return;
        }
        key->bits = override->bits - 1;
    }
}

/* What is said of an IPv4 client holds for an IPv6 address that stands for it, but for trust. */
__noinline int learn_embedded_ipv4(struct known_address* known, const struct weir_ruleset* ruleset,
                                   __u32 address, int is_listed, __u64 now_ns) {
    if (!known || !ruleset)
        return 0;
    struct weir_network_key key = {WEIR_SPACE_BITS + 32, WEIR_SOURCE + WEIR_IPV4, {{address, 0}}};
    const struct weir_network* listed = find_listed(ruleset, &key);
    if (listed && is_listed) {
        struct weir_mask excepted = ruleset->any_source;
        subtract(&excepted, &listed->rules);
        subtract(&known->network.rules, &excepted);
    } else if (listed) {
        known->network.rules = listed->rules;
    }
    if (known->network.flags)
        return 0;
    known->network.flags = listed ? listed->flags & ~WEIR_TRUSTED : 0;
    if (!(known->network.flags & WEIR_ALLOWED))
        apply_overrides(known, &key, now_ns);
    return 0;
}

__noinline int learn_address(struct known_address* known, const struct weir_ruleset* ruleset,
                             __u64 generation, __u64 now_ns) {
    if (!known || !ruleset)
        return 0;
    const bool is_source = known->key.space < WEIR_DESTINATION;
    /* Linux 6.1 takes no map key that lies in an argument of a global function. */
    struct weir_network_key key = {WEIR_SPACE_BITS + 128, known->key.space, known->key.address};
    known->generation = generation;
    known->good_until_ns = ~0ULL;
    const struct weir_network* listed =
        !is_source || may_be_listed(ruleset, &key.address, key.space) ? find_listed(ruleset, &key)
                                                                      : NULL;
    if (listed) {
        known->network = *listed;
    } else {
        known->network.rules = is_source ? ruleset->any_source : ruleset->any_destination;
        known->network.flags = 0;
    }
    if (is_source && !(known->network.flags & WEIR_ALLOWED))
        apply_overrides(known, &key, now_ns);
    const __u32 embedded =
        known->key.space == WEIR_SOURCE + WEIR_IPV6 ? weir_embedded_ipv4(&known->key.address) : 0;
    return embedded ? learn_embedded_ipv4(known, ruleset, embedded, listed != NULL, now_ns) : 0;
}

static __always_inline const struct known_address*
find_address(const struct weir_ruleset* ruleset, __u32 cache, __u64 generation, __u64 now_ns,
             const struct weir_address* address, __u32 space) {
    struct known_address* known =
        lookup_index(&address_cache, cache * CACHED_ADDRESSES +
                                         set_of(spread_key(address, space), CACHED_ADDRESSES));
    if (!known)
        return NULL;
    const __u64* bans = lookup_single(&bans_made);
    generation += bans ? READ_ONCE(*bans) : 0;
    if (known->generation != generation || known->key.space != space ||
        !same_address(&known->key.address, address) || now_ns >= known->good_until_ns) {
        known->key.space = space;
        known->key.address = *address;
        learn_address(known, ruleset, generation, now_ns);
    }
    return known;
}
