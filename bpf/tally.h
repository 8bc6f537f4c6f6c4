/* This CPU's counters. */
#pragma once

#include "kernel.h"
#include "weir/ruleset.h"
#include "weir/tally.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct weir_tally);
} tallies SEC(".maps");

INLINE void count_outcome(enum weir_outcome outcome) {
    struct weir_tally* tally = only_element(&tallies);
    if (tally)
        tally->outcomes[outcome % WEIR_OUTCOME_TALLIES]++;
}

#define COUNT(name) count_outcome(weir_outcome_##name)

/* Counts an outcome and gives the verdict that goes with it. */
#define END(name, verdict) (COUNT(name), (verdict))

INLINE struct weir_rule_tally* tally_of(const struct weir_rule* rule) {
    struct weir_tally* tally = only_element(&tallies);
    return tally ? &tally->rules[rule->tally % WEIR_RULE_TALLIES] : NULL;
}
