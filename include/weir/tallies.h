/* Small counts beside the budget table, such as a client's strikes toward a ban. */
#pragma once

#include "weir/layout.h"

struct weir_tally_key {
    struct weir_address id;
    __u64 scope;
};

struct weir_tally {
    __u64 ends_ns;
    __u64 count;
};

/* Strikes have the scope of the client's address under the rule, and this if it only observes. */
#define WEIR_OBSERVED_STRIKES (1ULL << 32)
/* Added to that, for all of the client's events under a key that it shares. */
#define WEIR_OWN_EVENTS (1ULL << 33)
