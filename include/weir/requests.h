/* What rules ask of a request's head. */
#pragma once

#include "weir/digest.h"
#include "weir/layout.h"

#define WEIR_MAX_FIELDS 32
#define WEIR_MAX_PATH 1024
#define WEIR_MAX_HOST 255
#define WEIR_MAX_VALUE 4096
#define WEIR_NAME_SLOTS 1024
#define WEIR_PATH_SHAPES 32

/* A name's hash starts with its kind. */
enum weir_name_kind { WEIR_HEADER = 1, WEIR_COOKIE, WEIR_QUERY };

enum weir_name_role {
    WEIR_ROLE_NONE,
    WEIR_ROLE_HOST,
    WEIR_ROLE_COOKIE,
    WEIR_ROLE_FORWARDED,
    WEIR_ROLE_FETCH_METADATA
};

/* A header, cookie or argument that some rule needs. */
struct weir_name {
    __u64 hash;
    __u32 role;
    __u32 field; /* One more than its index, if it is part of a key; else zero. */
};

WEIR_INLINE __u32 weir_name_slot(__u64 hash) { return (__u32)(hash >> 54); }

/* Patterns are stored among the networks, each kind in a space of its own above theirs. */
enum weir_pattern {
    WEIR_EXACT = 1 << 0,
    WEIR_PREFIX = 1 << 1, /* Of a host: a suffix, since hosts are hashed from their end. */
    WEIR_EXCEPT_EXACT = 1 << 2,
    WEIR_EXCEPT_PREFIX = 1 << 3,
    WEIR_ROUTE_EXACT = 1 << 6, /* These two are compared with a path's route. See policy/paths.h. */
    WEIR_ROUTE_PREFIX = 1 << 7,
};
enum weir_subject { WEIR_OF_METHOD = 1 << 4, WEIR_OF_HOST = 2 << 4, WEIR_OF_PATH = 3 << 4 };

struct weir_head_rules {
    __u64 digest_key[2];
    __u64 name_seed;              /* Chosen so that no two names share a slot. */
    __u64 salts[WEIR_MAX_FIELDS]; /* By its name, so the same on every gateway. */
    __u32 header_initials;        /* Bit n: a wanted header's first byte is n modulo 32. */
    __u32 no_third_bytes;         /* Bit n: no wanted header's third byte is. */
    __u32 reads_query;
    __u32 reads_forwarded_pairs; /* The header that names the client is RFC 7239's. */
    __u64 reading_methods[2];    /* The hashes of GET and HEAD. */
    __u32 longest_path;          /* Of the patterns. */
    __u32 shape_count;
    __u32 shapes[WEIR_PATH_SHAPES]; /* Bit n: some pattern has `*` for its nth segment. */
    struct weir_name names[WEIR_NAME_SLOTS];
    /* By length: the kinds of pattern that are this long. Others need no look-up. */
    __u8 path_patterns[2 * WEIR_MAX_PATH];
    __u8 host_patterns[WEIR_MAX_HOST + 1];
};

WEIR_INLINE __u64 weir_text_seed(__u64 k0) { return k0 * 3; }

/* A key's digest is the sum of its parts', so their order does not matter. */
WEIR_INLINE __u64 weir_digest_text(__u64 k0, __u64 k1, __u64 hash, enum weir_subject subject) {
    return weir_digest_of(hash, k0, k1 ^ subject);
}

/* The readable parts of a busy key. The lengths may be more than was kept. */
struct weir_label {
    __u32 host_length;
    __u32 path_length;
    char host[64];
    char path[192];
};

/* One CPU's majority vote among the clients that proxies name (Boyer and Moore's). */
struct weir_forwarded_vote {
    struct weir_address leader;
    __u64 hop_before; /* A hash of what the header last named before the leader. */
    __u32 family;
    __u32 generation; /* The ruleset's. */
    __u32 requests;
    __u32 lead;
    __u64 changes; /* Of hop_before. */
};
