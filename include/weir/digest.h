/* Keyed hashes of request text. Userspace computes them too, for patterns and for `reset --key`. */
#pragma once

#include "weir/layout.h"

/* SipHash-1-3, for whatever leaves the kernel. */
struct weir_digest {
    __u64 v[4];
    __u64 word; /* Bytes that do not yet fill one. */
    __u64 bytes;
};

WEIR_INLINE __u64 weir_rotate(__u64 word, int bits) { return word << bits | word >> (64 - bits); }

WEIR_INLINE void weir_sip_round(__u64 v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = weir_rotate(v[1], 13) ^ v[0];
    v[3] = weir_rotate(v[3], 16) ^ v[2];
    v[0] = weir_rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = weir_rotate(v[1], 17) ^ v[2];
    v[3] = weir_rotate(v[3], 21) ^ v[0];
    v[2] = weir_rotate(v[2], 32);
}

WEIR_INLINE void weir_digest_start(struct weir_digest* digest, __u64 k0, __u64 k1) {
    digest->v[0] = k0 ^ 0x736f6d6570736575;
    digest->v[1] = k1 ^ 0x646f72616e646f6d;
    digest->v[2] = k0 ^ 0x6c7967656e657261;
    digest->v[3] = k1 ^ 0x7465646279746573;
    digest->word = 0;
    digest->bytes = 0;
}

WEIR_INLINE void weir_digest_word(struct weir_digest* digest, __u64 word) {
    digest->v[3] ^= word;
    weir_sip_round(digest->v);
    digest->v[0] ^= word;
}

WEIR_INLINE void weir_digest_byte(struct weir_digest* digest, __u8 c) {
    digest->word |= (__u64)c << digest->bytes % 8 * 8;
    if (++digest->bytes % 8 == 0) {
        weir_digest_word(digest, digest->word);
        digest->word = 0;
    }
}

WEIR_INLINE __u64 weir_digest_end(struct weir_digest* digest) {
    weir_digest_word(digest, digest->word | digest->bytes << 56);
    digest->v[2] ^= 0xff;
    weir_sip_round(digest->v);
    weir_sip_round(digest->v);
    weir_sip_round(digest->v);
    return digest->v[0] ^ digest->v[1] ^ digest->v[2] ^ digest->v[3];
}

/* Of one word, in one block fewer than its eight bytes would take. */
WEIR_INLINE __u64 weir_digest_of(__u64 word, __u64 k0, __u64 k1) {
    struct weir_digest digest;
    weir_digest_start(&digest, k0, k1);
    digest.word = word;
    return weir_digest_end(&digest);
}

/* A cheaper one, seeded with a secret, for matching names, hosts and paths. It is never shown. */
WEIR_INLINE __u64 weir_roll(__u64 hash, __u8 c) {
    hash = (hash ^ c) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}
