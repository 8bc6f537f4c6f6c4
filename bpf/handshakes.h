/*
 * Connections that have not proved their address. Anybody can forge an entry here, which is why
 * they are kept apart from the flows: a SYN flood churns this table and no other.
 */
#pragma once

#include "clock.h"
#include "flow_index.h"

#define HANDSHAKE_WAYS 4

/* Linux gives up after six repeats in 127 s, or ten where its first time-outs do not double. */
#define MAX_SYN_REPEATS 10
#define HANDSHAKE_LIFE_S 128

enum handshake_flag {
    HANDSHAKE_SYN_PASSED = 1 << 0,
    HANDSHAKE_ANSWERED = 1 << 1,      /* The server sent a SYN-ACK. */
    HANDSHAKE_STRAY = 1 << 2,         /* A connection that began unseen, or a forgery. */
    HANDSHAKE_STRAY_REQUEST = 1 << 3, /* ...which passed a request line uncharged. */
    HANDSHAKE_OFFERED = 1 << 4,       /* To the responder. */
    HANDSHAKE_TAKEN = 1 << 5,
};

struct handshake {
    __u64 hash;
    __u32 client_isn;
    __u32 server_isn;
    __u32 seen_s;
    __u8 flags;
    __u8 repeats;
};

struct handshake_set {
    struct handshake ways[HANDSHAKE_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* The loader sizes it. */
    __type(key, __u32);
    __type(value, struct handshake_set);
} handshakes SEC(".maps");

/* When a SYN that shares this mark last passed. An old one spares the search. */
INLINE __u8* passed_syn_mark_of(const struct work* work) {
    struct flow_index* index = flow_index_of(work->flow_hash);
    return unproven(index ? &index->passed_syn_eras[(work->flow_hash >> 16) % PASSED_SYN_MARKS]
                          : NULL);
}

/* A mark is good in the era after its own too. One that has wrapped only costs a search. */
INLINE __u8 era_of(const struct work* work) {
    return weir_coarse(work->now_ns) / HANDSHAKE_LIFE_S + 2;
}

INLINE struct handshake* find_handshake(__u64 hash) {
    struct handshake_set* set = element(&handshakes, set_of(hash, settings.handshake_sets));
    if (!set)
        return NULL;
#pragma unroll
    for (int way = 0; way < HANDSHAKE_WAYS; way++)
        if (set->ways[way].hash == hash)
            return &set->ways[way];
    return NULL;
}

/* The connection's entry, or else the oldest one, emptied. */
INLINE struct handshake* claim_handshake(const struct work* work) {
    struct handshake_set* set =
        element(&handshakes, set_of(work->flow_hash, settings.handshake_sets));
    if (!set)
        return NULL;
    /* Ages are whole seconds, so under a flood they tie. The start varies to spread the loss. */
    const __u32 first = (work->flow_hash >> 8) % HANDSHAKE_WAYS;
    struct handshake* chosen = &set->ways[first];
#pragma unroll
    for (int way = 0; way < HANDSHAKE_WAYS; way++) {
        struct handshake* each = &set->ways[way];
        if (each->hash == work->flow_hash) {
            each->seen_s = weir_coarse(work->now_ns);
            return each;
        }
        if (each->seen_s < chosen->seen_s)
            chosen = each;
    }
    *chosen = (struct handshake){.hash = work->flow_hash, .seen_s = weir_coarse(work->now_ns)};
    return chosen;
}

INLINE void release_handshake(struct handshake* handshake) { *handshake = (struct handshake){}; }

/* Whether this SYN repeats one that passed, and whose connection has not gone on. */
INLINE bool repeats_passed_syn(const struct work* work) {
    const __u8* mark = passed_syn_mark_of(work);
    if (!mark || (__u8)(era_of(work) - *mark) > 1)
        return false;
    struct handshake* handshake = find_handshake(work->flow_hash);
    if (!handshake || !(handshake->flags & HANDSHAKE_SYN_PASSED) ||
        handshake->client_isn != work->packet.seq || handshake->repeats >= MAX_SYN_REPEATS ||
        weir_coarse(work->now_ns) > handshake->seen_s + HANDSHAKE_LIFE_S)
        return false;
    handshake->repeats++;
    return true;
}

STAGE int note_passed_syn(struct work* work) {
    struct handshake* handshake = work ? claim_handshake(work) : NULL;
    if (!handshake)
        return 0;
    /* The responder may still hold the socket of an earlier copy of this SYN. */
    const __u8 kept =
        HANDSHAKE_ANSWERED |
        (handshake->client_isn == work->packet.seq ? HANDSHAKE_OFFERED | HANDSHAKE_TAKEN : 0);
    handshake->client_isn = work->packet.seq;
    handshake->repeats = 0;
    __u8* mark = passed_syn_mark_of(work);
    if (mark)
        *mark = era_of(work);
    handshake->flags = (handshake->flags & kept) | HANDSHAKE_SYN_PASSED;
    return 0;
}

/* After this the same SYN is a new connection, or one SYN would pay for any number of them. */
INLINE void note_connection_went_on(const struct work* work) {
    struct handshake* handshake = find_handshake(work->flow_hash);
    if (handshake && (handshake->flags & HANDSHAKE_SYN_PASSED))
        handshake->flags &= ~HANDSHAKE_SYN_PASSED;
}
