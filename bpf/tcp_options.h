/* Reads what a reply needs from the TCP header of the packet in hand. */
#pragma once

#include "payload.h"

/* Two NOPs, a kind and a length: how the options of nearly every packet but a SYN begin. */
#define PADDED_TIMESTAMP 0x0101080a
#define TIMESTAMP_BYTES 12

enum tcp_option { OPTION_END = 0, OPTION_NOP = 1, OPTION_TIMESTAMP = 8, OPTION_MPTCP = 30 };

INLINE void take_timestamp(struct tcp_options* options, __u32 at) {
    options->has_timestamp = true;
    options->timestamp = raw32(options->bytes + at + 2);
    options->echo = raw32(options->bytes + at + 6);
}

/* Overwrites an MPTCP option in the copy. Goes byte by byte, so that every index is a constant. */
STAGE int scan_options(struct tcp_options* options) {
    if (!options)
        return 0;
    options->next = 0;
    options->blank_until = 0;
    for (__u32 at = 0; at < MAX_OPTION_BYTES && at < LOAD(options->length); at++) {
        if (at == LOAD(options->next)) {
            const __u8 kind = options->bytes[at];
            const __u8 length = kind == OPTION_NOP ? 1 : options->bytes[at + 1];
            if (kind == OPTION_END)
                break;
            options->next = at + length;
            if (kind == OPTION_MPTCP) {
                options->has_mptcp = true;
                options->blank_until = at + length;
            } else if (kind == OPTION_TIMESTAMP && length == 10 &&
                       at + 10 <= LOAD(options->length)) {
                take_timestamp(options, at);
            }
        }
        if (at < LOAD(options->blank_until))
            options->bytes[at] = OPTION_NOP;
    }
    return 0;
}

INLINE void read_options(void* context, enum hook hook, struct work* work) {
    const struct packet* packet = &work->packet;
    struct tcp_options* options = &work->options;
    const __u32 start = packet->transport_offset + TCP_BYTES;
    options->length = packet->payload_offset - start;
    options->has_timestamp = false;
    options->has_mptcp = false;
    if (!load_bytes(context, hook, start, options->bytes, options->length, MAX_OPTION_BYTES))
        options->length = 0;
    else if (options->length == TIMESTAMP_BYTES && big32(options->bytes) == PADDED_TIMESTAMP)
        take_timestamp(options, 2);
    else
        scan_options(options);
}
