/* The shared budget table, and the per-CPU windows in front of it. */
#pragma once

#include "weir/layout.h"

#define WEIR_WAYS 8
#define WEIR_CPU_WINDOWS 512

/* A scope is a rule's counts_id above one of these. */
#define WEIR_KIND_BITS 3
enum weir_key_kind {
    WEIR_KEY_IPV4 = WEIR_IPV4,
    WEIR_KEY_IPV6 = WEIR_IPV6,
    WEIR_KEY_EVERYBODY,
    WEIR_KEY_DIGEST,      /* In the id's second word. */
    WEIR_KEY_IPV4_DIGEST, /* ...behind an address, or the first half of one. */
    WEIR_KEY_IPV6_DIGEST,
};

WEIR_INLINE __u32 weir_kind_of(__u32 scope) { return scope % (1 << WEIR_KIND_BITS); }
WEIR_INLINE __u32 weir_counts_id_of(__u32 scope) { return scope >> WEIR_KIND_BITS; }

/* Turns the key of an address into that of a request from it. */
WEIR_INLINE void weir_add_digest(struct weir_address* id, __u32* scope, bool keeps_address,
                                 __u64 digest) {
    id->words[0] = keeps_address ? id->words[0] : 0;
    id->words[1] = (keeps_address ? id->words[1] : 0) ^ digest;
    *scope = keeps_address ? *scope | WEIR_KEY_IPV4_DIGEST : *scope | WEIR_KEY_DIGEST;
}

struct weir_slot {
    struct weir_address id;
    __u32 scope;
    __u32 opened;  /* Tells this window from the key's earlier ones. */
    __u64 ends_ns; /* When the window ends, or the bucket is full again. */
    __u64 used;    /* Units passed. Of a bucket: the pace that ends_ns was reckoned at. */
    __u64 offered; /* Without what the CPUs' windows still hold. */
    __u64 penalty_ends_ns;
    __u32 refused_at; /* Coarse. */
    __u32 unshared;   /* See fleet.h. */
};
WEIR_ASSERT_SIZE(weir_slot, 64);

/*
 * A rank says all that a search needs to know of a slot, so a search reads one cache line.
 * From the top: over its limit, proved, events (8 bits), expiry (40 bits), lock, tag (13 bits).
 * The lowest live rank is the first to be evicted.
 */
#define WEIR_RANK_OVER (1ULL << 63)
#define WEIR_RANK_PROVED (1ULL << 62)
#define WEIR_RANK_EVENT (1ULL << 54)
#define WEIR_RANK_EVENTS (0xffULL << 54)
#define WEIR_RANK_EXPIRY_SHIFT 14
#define WEIR_RANK_EXPIRY_BITS 40
#define WEIR_RANK_LOCK (1ULL << 13) /* That of the first rank locks the set. */
#define WEIR_RANK_TAG (WEIR_RANK_LOCK - 1)
#define WEIR_RANK_TIME_SHIFT 20

WEIR_INLINE __u64 weir_rank_expiry(__u64 rank) {
    return (rank >> WEIR_RANK_EXPIRY_SHIFT) & ((1ULL << WEIR_RANK_EXPIRY_BITS) - 1);
}

struct weir_budget_set {
    __u64 ranks[WEIR_WAYS];
    struct weir_slot slots[WEIR_WAYS];
};
WEIR_ASSERT_SIZE(weir_budget_set, 576);

/* One CPU's knowledge that a key is over its limit, and what the key has offered there since. */
struct weir_cpu_window {
    struct weir_address id;
    __u32 scope;
    __u32 opened;
    __u64 generation;
    __u64 over_until_ns;
    __u64 offered;
    __u64 refused_at_ns;
    __u64 tick; /* That of refused_at_ns. */
};
WEIR_ASSERT_SIZE(weir_cpu_window, 64);

#define WEIR_CROWD_PAGES 28
#define WEIR_CROWDS_PER_PAGE 512
#define WEIR_CROWD_TIME_BITS 40

/*
 * A group of IPv4 keys that one CPU knows to be over one rule's limit. Times are in a rank's units.
 */
struct weir_crowd {
    __u64 stamp;    /* A generation, above the time until which all of them are over. */
    __u32 last_end; /* From then until the last of their windows ends. */
    __u32 scope;
    __u32 addresses[WEIR_WAYS];
    __u16 marks[WEIR_WAYS]; /* One more than the refusals here; zero if the place is free. */
};
WEIR_ASSERT_SIZE(weir_crowd, 64);

/* A per-CPU value holds 32 KiB at most. */
struct weir_crowd_page {
    struct weir_crowd crowds[WEIR_CROWDS_PER_PAGE];
};

WEIR_INLINE __u64 weir_crowd_until(const struct weir_crowd* crowd) {
    return crowd->stamp & ((1ULL << WEIR_CROWD_TIME_BITS) - 1);
}

WEIR_INLINE __u64 weir_crowd_last_end(const struct weir_crowd* crowd) {
    return weir_crowd_until(crowd) + crowd->last_end;
}

/* Whether a member's refusals fell in the slot's window. A later window would end later. */
WEIR_INLINE bool weir_crowd_saw(__u64 last_end, const struct weir_slot* slot) {
    return slot->refused_at && slot->ends_ns >> WEIR_RANK_TIME_SHIFT <= last_end;
}

#define WEIR_OFFENDERS 256

/* A key that has just gone over its limit. */
struct weir_offender {
    struct weir_address id;
    __u32 scope;
    __u32 at; /* Coarse. */
};
