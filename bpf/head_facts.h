/* What is gathered of one request's head, and how its path, host and values are normalised. */
#pragma once

#include "forwarded.h"
#include "weir/requests.h"

/* Room for a "/.." behind the longest path. */
#define PATH_ROOM (WEIR_MAX_PATH + 4)

enum fact_flag {
    FACT_PATH_UNCLEAR = 1 << 0, /* Too long, or one that nginx refuses. */
    FACT_HOST_UNCLEAR = 1 << 1, /* Too long, or given twice. */
    FACT_HOST_HEADER = 1 << 2,
    FACT_HOST_IN_TARGET = 1 << 3,
    FACT_HOST_ENDED = 1 << 4,
    FACT_BLANK_DUE = 1 << 5,
    FACT_HAS_CLIENT = 1 << 6,
    FACT_LOST = 1 << 7, /* There was no room to keep the earlier part of the head. */
};

/* Cleared for each request. */
struct head_progress {
    __u64 name;   /* The hash of the name being read. */
    __u64 method; /* Its hash. */
    __u32 seen;   /* By field. */
    __u32 ambiguous;
    __u32 path_length;
    __u32 segment_start;
    __u32 host_length;
    __u32 flags;
    __u8 state;
    __u8 field;  /* As in weir_name: that of the value being read. */
    __u8 escape; /* Hex digits of a percent-escape still to come. */
    __u8 first_digit;
};

struct head_facts {
    struct head_progress at;
    __u64 name_seed; /* Tells whether the fields still have the numbers they were read under. */
    struct weir_digest value;
    struct address_reader forwarded;
    struct weir_address client;
    __u64 client_family;
    __u64 values[WEIR_MAX_FIELDS];
    __u8 host[WEIR_MAX_HOST + 1];
    __u8 path[PATH_ROOM + 4];
};

INLINE __u8* path_at(struct head_facts* facts, __u64 index) {
    OPAQUE(index);
    if (index > PATH_ROOM)
        index = PATH_ROOM;
    OPAQUE(index);
    return &facts->path[index];
}

INLINE __u8* host_at(struct head_facts* facts, __u64 index) {
    OPAQUE(index);
    return &facts->host[index & WEIR_MAX_HOST];
}

/* Resolves a "." or ".." that has just ended. Returns whether the path now ends in a slash. */
STAGE int end_segment(struct head_facts* facts) {
    if (!facts)
        return false;
    struct head_progress* at = &facts->at;
    const __u32 length = at->path_length - at->segment_start;
    if (length == 0)
        return at->path_length != 0;
    if (length > 2 || *path_at(facts, at->segment_start) != '.' ||
        *path_at(facts, at->path_length - 1) != '.')
        return false;
    at->path_length = at->segment_start;
    if (length == 1)
        return true;
    if (at->path_length <= 1) {
        at->flags |= FACT_PATH_UNCLEAR;
        return true;
    }
    for (int steps = 0; steps < PATH_ROOM; steps++) {
        const __u32 last = LOAD(at->path_length) - 1;
        STORE(at->path_length, last);
        if (facts->path[(last - 1) % WEIR_MAX_PATH] == '/')
            break;
    }
    at->segment_start = at->path_length;
    return true;
}

INLINE bool append_to_path(struct head_facts* facts, __u8 c) {
    if (!c || facts->at.path_length >= PATH_ROOM) {
        facts->at.flags |= FACT_PATH_UNCLEAR;
        return false;
    }
    *path_at(facts, facts->at.path_length++) = c;
    return true;
}

/* Takes a decoded byte: an escaped slash or dot counts as a plain one, as in nginx. */
INLINE void add_to_path(struct head_facts* facts, __u8 c) {
    if (c == '/' && end_segment(facts))
        return;
    if (append_to_path(facts, c) && c == '/')
        facts->at.segment_start = facts->at.path_length;
}

INLINE void end_path(struct head_facts* facts) {
    end_segment(facts);
    if (facts->at.path_length > WEIR_MAX_PATH)
        facts->at.flags |= FACT_PATH_UNCLEAR;
}

/* Leaves out case and the port. */
INLINE void add_to_host(struct head_facts* facts, __u8 c) {
    struct head_progress* at = &facts->at;
    if (is_blank(c) || (at->flags & FACT_HOST_ENDED))
        return;
    if (c == ']' || (c == ':' && !(at->host_length && facts->host[0] == '[')))
        at->flags |= FACT_HOST_ENDED;
    if (c == ':' && (at->flags & FACT_HOST_ENDED))
        return;
    if (at->host_length == WEIR_MAX_HOST)
        at->flags |= FACT_HOST_UNCLEAR;
    else
        *host_at(facts, at->host_length++) = lower(c);
}

INLINE void end_host(struct head_facts* facts) {
    if (facts->at.host_length && *host_at(facts, facts->at.host_length - 1) == '.')
        facts->at.host_length--;
}

INLINE __u32 field_index(const struct head_facts* facts) {
    __u64 index = facts->at.field - 1;
    OPAQUE(index);
    return index % WEIR_MAX_FIELDS;
}

/* Looks up the name that has just ended, begins its value if a key has it, and returns its role. */
STAGE int begin_value(struct head_facts* facts, struct weir_head_rules* rules) {
    if (!facts || !rules)
        return WEIR_ROLE_NONE;
    const struct weir_name* name = &rules->names[weir_name_slot(facts->at.name)];
    facts->at.field = 0;
    if (name->hash != facts->at.name)
        return WEIR_ROLE_NONE;
    facts->at.field = name->field;
    facts->at.flags &= ~FACT_BLANK_DUE;
    weir_digest_start(&facts->value, rules->digest_key[0],
                      rules->digest_key[1] ^ rules->salts[field_index(facts)]);
    return (int)name->role;
}

INLINE void add_to_value(struct head_facts* facts, __u8 c) {
    if (facts->value.bytes < WEIR_MAX_VALUE)
        weir_digest_byte(&facts->value, c);
    else
        facts->at.ambiguous |= 1U << field_index(facts);
}

/* The first value stands. Servers differ on which they take, so a different one is noted. */
STAGE int end_value(struct head_facts* facts) {
    if (!facts || !facts->at.field)
        return 0;
    const __u32 index = field_index(facts);
    facts->at.field = 0;
    if (!facts->value.bytes) {
        facts->at.ambiguous |= 1U << index;
        return 0;
    }
    const __u64 digest = weir_digest_end(&facts->value);
    if (!(facts->at.seen >> index & 1))
        facts->values[index] = digest;
    else if (facts->values[index] != digest)
        facts->at.ambiguous |= 1U << index;
    facts->at.seen |= 1U << index;
    return 0;
}
