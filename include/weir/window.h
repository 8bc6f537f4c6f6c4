/* The arithmetic of one slot: fixed windows, buckets and penalties. Time is an argument. */
#pragma once

#include "weir/budget.h"
#include "weir/fleet.h"
#include "weir/ruleset.h"

/* The slot's expiry under any rule. */
WEIR_INLINE __u64 last_use_of(const struct weir_slot* slot) {
    return larger(slot->ends_ns, slot->penalty_ends_ns);
}

WEIR_INLINE __u64 slot_expiry(const struct weir_slot* slot, const struct weir_rule* rule) {
    return larger(slot->ends_ns, rule->penalty_ns ? slot->penalty_ends_ns : 0);
}

WEIR_INLINE void open_window(struct weir_slot* slot, const struct weir_rule* rule, __u64 now_ns) {
    slot->opened = (__u32)(now_ns >> 10);
    slot->used = rule->pace;
    slot->offered = 0;
    slot->unshared = 0;
    slot->penalty_ends_ns = 0;
    weir_keep_order();
    slot->ends_ns = now_ns + (rule->pace ? 0 : rule->window_ns);
}

/* Rounds down, by under a nanosecond for each event. */
WEIR_INLINE __u64 refill_ns(const struct weir_rule* rule, __u64 units) {
    return (units * rule->pace) >> WEIR_PACE_SHIFT;
}

/* When the bucket is full again. After a change of limit, the units that it lacks carry over. */
WEIR_INLINE __u64 bucket_full_at(const struct weir_slot* slot, const struct weir_rule* rule,
                                 __u64 now_ns) {
    if (slot->ends_ns <= now_ns)
        return now_ns;
    const __u64 old_pace = slot->used;
    if (old_pace == rule->pace || !old_pace)
        return smaller(slot->ends_ns, now_ns + refill_ns(rule, rule->limit));
    const __u64 lacking = (((slot->ends_ns - now_ns) << WEIR_PACE_SHIFT) + old_pace - 1) / old_pace;
    return now_ns + refill_ns(rule, smaller(lacking, rule->limit));
}

/* Zero if `amount` fits in a live slot now; otherwise the time when to try again. */
WEIR_INLINE __u64 refused_until(const struct weir_slot* slot, const struct weir_rule* rule,
                                __u64 amount, __u64 now_ns) {
    __u64 until_ns = rule->penalty_ns ? slot->penalty_ends_ns : 0;
    if (!rule->pace) {
        if (slot->used + amount > rule->limit)
            until_ns = larger(until_ns, slot->ends_ns);
    } else if (amount > rule->limit) {
        until_ns = larger(until_ns, now_ns + 1);
    } else {
        const __u64 full_ns = bucket_full_at(slot, rule, now_ns);
        const __u64 slack_ns = refill_ns(rule, rule->limit - amount);
        if (full_ns - now_ns > slack_ns)
            until_ns = larger(until_ns, full_ns - slack_ns);
    }
    return until_ns > now_ns ? until_ns : 0;
}

WEIR_INLINE void take_units(struct weir_slot* slot, const struct weir_rule* rule, __u64 amount) {
    if (rule->pace)
        slot->ends_ns += refill_ns(rule, amount);
    else
        slot->used += amount;
}

WEIR_INLINE void return_units(struct weir_slot* slot, const struct weir_rule* rule, __u64 amount) {
    if (rule->pace)
        slot->ends_ns -= refill_ns(rule, amount);
    else
        slot->used -= smaller(slot->used, amount);
    slot->unshared -= (__u32)smaller(slot->unshared & WEIR_UNSHARED_UNITS, amount);
}

/* Returns the time when to try again. A penalty that is running is not lengthened. */
WEIR_INLINE __u64 note_refusal(struct weir_slot* slot, const struct weir_rule* rule, __u64 until_ns,
                               __u64 now_ns) {
    slot->refused_at = weir_coarse(now_ns);
    /* Smaller packets do not slip into what a refused one left of the window. */
    if (rule->count == WEIR_BYTES && !rule->pace)
        slot->used = larger(slot->used, rule->limit);
    const bool penalised = rule->pace ? slot->penalty_ends_ns > now_ns : slot->penalty_ends_ns != 0;
    if (!rule->penalty_ns || penalised)
        return until_ns;
    slot->penalty_ends_ns = now_ns + rule->penalty_ns;
    return larger(until_ns, slot->penalty_ends_ns);
}

/* Decides one event. Returns as refused_until does. */
WEIR_INLINE __u64 spend_from(struct weir_slot* slot, const struct weir_rule* rule, __u64 amount,
                             __u64 now_ns) {
    slot->offered += amount;
    if (rule->pace) {
        slot->ends_ns = bucket_full_at(slot, rule, now_ns);
        slot->used = rule->pace;
    }
    const __u64 until_ns = refused_until(slot, rule, amount, now_ns);
    if (until_ns)
        return note_refusal(slot, rule, until_ns, now_ns);
    take_units(slot, rule, amount);
    return 0;
}
