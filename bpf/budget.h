/* The shared budget table. Only a CPU that holds a set's lock admits an event, so limits are exact.
 */
#pragma once

#include "hash.h"
#include "tally.h"
#include "weir/window.h"
#include "work.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1); /* The loader sizes it. */
    __type(key, __u32);
    __type(value, struct weir_budget_set);
} budgets SEC(".maps");

#define NO_WAY WEIR_WAYS

struct budget_place {
    struct weir_budget_set* set;
    struct lock* lock;
};

INLINE bool find_place(struct budget_place* place, __u64 hash) {
    const __u32 index = set_of(hash, settings.budget_sets);
    place->set = element(&budgets, index);
    place->lock = lock_of_set(index);
    return place->set && place->lock;
}

/* The way that a key takes when it is free. */
INLINE __u32 favourite_way(__u64 hash) { return (hash >> WEIR_RANK_TAG_BITS) % WEIR_WAYS; }

/* Hides which way it is, so that the verifier walks what follows once and not eight times. */
INLINE __u32 any_way(__u64 way) {
    OPAQUE(way);
    return way % WEIR_WAYS;
}

INLINE __u32 find_way(const struct weir_budget_set* set, const struct weir_address* id, __u32 scope,
                      __u64 hash) {
    const __u32 first = favourite_way(hash);
#pragma unroll
    for (__u32 step = 0; step < WEIR_WAYS; step++) {
        const __u32 way = any_way(first ^ step);
        const __u64 rank = set->ranks[way];
        if ((rank ^ hash) & WEIR_RANK_TAG || !rank)
            continue;
        if (set->slots[way].scope == scope && same_address(&set->slots[way].id, id))
            return way;
    }
    return NO_WAY;
}

/* All ones if a < b, both under 2^63. A branch here would be mispredicted, and multiply paths. */
INLINE __u64 ones_if_below(__u64 a, __u64 b) {
    __s64 difference = (__s64)(a - b);
    OPAQUE(difference);
    difference >>= 63;
    OPAQUE(difference);
    return difference;
}

/*
 * An expired way, else the least used. Forgeable traffic takes nothing that is proved or over its
 * limit. A proved key may, last of all, take a forgeable one that is over, since otherwise forged
 * packets could fill the table and switch a requests rule off.
 */
INLINE __u32 choose_victim(const struct weir_budget_set* set, __u64 hash, bool proved, __u64 now_ns,
                           bool* is_live) {
    const __u64 now = now_ns >> WEIR_RANK_TIME_SHIFT;
    const __u32 first = favourite_way(hash);
    const __u64 untouchable = WEIR_RANK_PROVED | (proved ? WEIR_RANK_OVER : 0);
    const __u64 ceiling = (untouchable >> WEIR_RANK_TAG_BITS) * WEIR_WAYS;
    __u64 best = ceiling;
#pragma unroll
    for (__u32 way = 0; way < WEIR_WAYS; way++) {
        const __u64 rank = set->ranks[way];
        const __u64 live = ones_if_below(now, weir_rank_expiry(rank));
        const __u64 score = ((rank >> WEIR_RANK_TAG_BITS) & live) * WEIR_WAYS + (way ^ first);
        best += (score - best) & ones_if_below(score, best);
    }
    *is_live = best >= WEIR_WAYS && best < ceiling;
    return best < ceiling ? any_way(best ^ first) : NO_WAY;
}

INLINE __u64 rank_of(__u64 standing, __u64 expiry_ns, __u64 hash) {
    const __u64 expiry = (expiry_ns >> WEIR_RANK_TIME_SHIFT) + 1;
    return standing | expiry << WEIR_RANK_TAG_BITS | (hash & WEIR_RANK_TAG);
}

/* Fills in the charge's results. An event that finds no slot passes. */
STAGE int budget_spend(struct charge* charge, struct weir_rule* rule) {
    struct budget_place place;
    if (!charge || !rule || !find_place(&place, charge->hash))
        return 0;
    struct weir_budget_set* set = place.set;
    const bool proved = rule->count == WEIR_REQUESTS;
    bool evicted = false;

    /* Starts both cache misses at once, and before the lock is held. */
    (void)LOAD(set->ranks[0]);
    (void)LOAD(set->slots[favourite_way(charge->hash)].scope);

    bpf_spin_lock(&place.lock->spin);
    __u32 way = find_way(set, &charge->id, charge->scope, charge->hash);
    if (way == NO_WAY) {
        way = choose_victim(set, charge->hash, proved, charge->now_ns, &evicted);
        if (way == NO_WAY) {
            bpf_spin_unlock(&place.lock->spin);
            charge->refused_until_ns = 0;
            return END(table_full, 0);
        }
        set->slots[any_way(way)] = (struct weir_slot){.id = charge->id, .scope = charge->scope};
    }
    way = any_way(way);
    struct weir_slot* slot = &set->slots[way];
    __u64 standing = set->ranks[way] & WEIR_RANK_EVENTS;
    if (charge->now_ns >= slot_expiry(slot, rule)) {
        open_window(slot, rule, charge->now_ns);
        standing = 0;
    }
    charge->refused_until_ns = spend_from(slot, rule, charge->amount, charge->now_ns);
    charge->opened = slot->opened;
    standing = smaller(standing + WEIR_RANK_EVENT, WEIR_RANK_EVENTS) |
               (proved ? WEIR_RANK_PROVED : 0) | (charge->refused_until_ns ? WEIR_RANK_OVER : 0);
    set->ranks[way] = rank_of(standing, slot_expiry(slot, rule), charge->hash);
    bpf_spin_unlock(&place.lock->spin);

    if (evicted)
        COUNT(evicted);
    return 0;
}

/* Says what budget_spend would, and writes nothing. */
STAGE int budget_peek(struct charge* charge, struct weir_rule* rule) {
    struct budget_place place;
    if (!charge || !rule || !find_place(&place, charge->hash))
        return 0;
    charge->refused_until_ns = 0;
    const __u32 way = find_way(place.set, &charge->id, charge->scope, charge->hash);
    if (way == NO_WAY)
        return 0;
    const struct weir_slot* slot = &place.set->slots[any_way(way)];
    if (charge->now_ns < slot_expiry(slot, rule))
        charge->refused_until_ns = refused_until(slot, rule, charge->amount, charge->now_ns);
    return 0;
}

STAGE int budget_refund(struct charge* charge, struct weir_rule* rule) {
    struct budget_place place;
    if (!charge || !rule || !find_place(&place, charge->hash))
        return 0;
    bpf_spin_lock(&place.lock->spin);
    const __u32 way = find_way(place.set, &charge->id, charge->scope, charge->hash);
    if (way != NO_WAY)
        return_units(&place.set->slots[any_way(way)], rule, charge->amount);
    bpf_spin_unlock(&place.lock->spin);
    return 0;
}

/* Adds refusals that were decided elsewhere to their window's count, if it is still open. */
STAGE int budget_add_refusals(struct weir_cpu_window* refusals) {
    struct budget_place place;
    if (!refusals || !find_place(&place, refusals->hash))
        return 0;
    bpf_spin_lock(&place.lock->spin);
    const __u32 way = find_way(place.set, &refusals->id, refusals->scope, refusals->hash);
    struct weir_slot* slot = &place.set->slots[any_way(way)];
    if (way != NO_WAY && slot->opened == refusals->opened) {
        slot->offered += refusals->offered;
        slot->refused_at_s = larger(slot->refused_at_s, refusals->refused_at_ns / SECOND_NS);
    }
    refusals->offered = 0;
    bpf_spin_unlock(&place.lock->spin);
    return 0;
}
