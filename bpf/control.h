/* Runs userspace's commands. The command is the frame of a test run. */
#pragma once

#include "budget.h"
#include "clock.h"
#include "weir/control.h"

INLINE void merge_slot(struct weir_slot* slot, const struct weir_slot* other, __u64 now_ns) {
    if (larger(slot->ends_ns, slot->penalty_ends_ns) <= now_ns) {
        *slot = *other;
        return;
    }
    slot->ends_ns = larger(slot->ends_ns, other->ends_ns);
    slot->used = larger(slot->used, other->used);
    slot->offered = larger(slot->offered, other->offered);
    slot->penalty_ends_ns = larger(slot->penalty_ends_ns, other->penalty_ends_ns);
}

STAGE int merge_record(struct weir_record* record, __u64 now_ns) {
    if (!record)
        return 0;
    const __u64 hash = hash_key(&record->slot.id, record->slot.scope);
    struct budget_place place;
    if (!find_place(&place, hash))
        return 0;
    struct weir_budget_set* set = place.set;
    bool evicted = false;

    bpf_spin_lock(&place.lock->spin);
    __u32 way = find_way(set, &record->slot.id, record->slot.scope, hash);
    if (way == NO_WAY) {
        way = choose_victim(set, hash, record->rank & WEIR_RANK_PROVED, now_ns, &evicted);
        if (way == NO_WAY) {
            bpf_spin_unlock(&place.lock->spin);
            return END(table_full, 0);
        }
        set->slots[any_way(way)] = (struct weir_slot){};
        set->ranks[any_way(way)] = 0;
    }
    way = any_way(way);
    struct weir_slot* slot = &set->slots[way];
    merge_slot(slot, &record->slot, now_ns);
    const __u64 standing = larger(set->ranks[way], record->rank) & -WEIR_RANK_EVENT;
    set->ranks[way] = rank_of(standing, larger(slot->ends_ns, slot->penalty_ends_ns), hash);
    bpf_spin_unlock(&place.lock->spin);
    return evicted ? END(evicted, 0) : 0;
}

STAGE int read_record(struct weir_record* record, int forget) {
    if (!record)
        return 0;
    const __u64 hash = hash_key(&record->slot.id, record->slot.scope);
    struct budget_place place;
    if (!find_place(&place, hash))
        return 0;
    record->rank = 0;
    bpf_spin_lock(&place.lock->spin);
    const __u32 way = find_way(place.set, &record->slot.id, record->slot.scope, hash);
    if (way != NO_WAY) {
        record->rank = place.set->ranks[any_way(way)];
        record->slot = place.set->slots[any_way(way)];
        if (forget)
            place.set->ranks[any_way(way)] = 0;
    }
    bpf_spin_unlock(&place.lock->spin);
    return 0;
}

/* Uses the stack, not the workbench: a packet may interrupt a test run on the same CPU. */
INLINE bool run_command(struct xdp_md* context) {
    struct weir_command_head head;
    if (bpf_xdp_load_bytes(context, 0, &head, sizeof(head)))
        return false;
    head.now_ns = exact_time();
    for (__u32 index = 0; index < WEIR_COMMAND_RECORDS && index < head.count; index++) {
        struct weir_record record;
        const __u32 offset = sizeof(head) + index * sizeof(record);
        if (bpf_xdp_load_bytes(context, offset, &record, sizeof(record)))
            return false;
        if (head.operation == WEIR_MERGE_KEYS)
            merge_record(&record, head.now_ns);
        else
            read_record(&record, head.operation == WEIR_FORGET_KEYS);
        if (bpf_xdp_store_bytes(context, offset, &record, sizeof(record)))
            return false;
    }
    return bpf_xdp_store_bytes(context, 0, &head, sizeof(head)) == 0;
}
