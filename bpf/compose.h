/* Builds, in work->reply, the packet that work->order asks for. It echoes none of the request. */
#pragma once

#include "orders.h"
#include "tcp_options.h"

#define REPLY_HOP_LIMIT 64
#define RETRY_DIGITS 8
#define SAFE_SEGMENT_BYTES 1220

/*
 * An answer must fit the 152 bytes of headroom that the most sparing drivers leave. The texts are
 * padded with zeros to whole words.
 */
#define UNAVAILABLE "HTTP/1.1 503 Service Unavailable\r\nRetry-After: "
#define TOO_MANY "HTTP/1.1 429 Too Many Requests\r\nRetry-After: "
#define HEAD_END "\r\nCache-Control: no-store\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
static const struct {
    __u8 unavailable[48], too_many[48], head_end[72];
} __attribute__((aligned(8))) ANSWER_TEXTS = {UNAVAILABLE, TOO_MANY, HEAD_END};

INLINE __u8* tail_end(struct reply* reply) {
    return reply->tail + (LOAD(reply->tail_bytes) & 0x7f);
}

/* Returns what the word adds to the checksum, were it at an even place. */
INLINE __u64 put_word(__u8* to, __u64 word) {
    *(unaligned64*)to = word;
    return (word >> 32) + (__u32)word;
}

/* Takes in `bytes` that were put at the tail's end, and returns their sum at that place. */
INLINE __u64 grow_tail(struct reply* reply, __u32 bytes, __u64 sum) {
    const __u32 at = reply->tail_bytes;
    reply->tail_bytes = at + bytes;
    return sum << at % 2 * 8;
}

INLINE __u64 append(struct reply* reply, const __u8* padded, const __u32 bytes) {
    __u8* to = tail_end(reply);
    __u64 sum = 0;
#pragma unroll
    for (__u32 at = 0; at < bytes; at += 8)
        sum += put_word(to + at, raw64(padded + at));
    return grow_tail(reply, bytes, sum);
}

/* Returns its part of the checksum, most of which the compiler works out. */
INLINE __u64 append_answer(struct reply* reply, __u32 status, __u32 retry_after_s) {
    __u64 sum = status == 429 ? append(reply, ANSWER_TEXTS.too_many, sizeof(TOO_MANY) - 1)
                              : append(reply, ANSWER_TEXTS.unavailable, sizeof(UNAVAILABLE) - 1);
    __u64 digits = 0;
    __u32 count = 0;
    do {
        digits = digits << 8 | ('0' + retry_after_s % 10);
        retry_after_s /= 10;
    } while (++count < RETRY_DIGITS && retry_after_s);
    sum += grow_tail(reply, count, put_word(tail_end(reply), digits));
    return sum + append(reply, ANSWER_TEXTS.head_end, sizeof(HEAD_END) - 1);
}

INLINE __u16 fold(__u64 sum) {
    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return sum + (sum >> 16);
}

INLINE __u64 sum_words(const void* bytes, const int words) {
    __u64 sum = 0;
#pragma unroll
    for (int word = 0; word < words; word++) {
        sum += raw32((const __u8*)bytes + (__u64)word * 4);
        OPAQUE(sum); /* Or clang loads every word first, onto the stack. */
    }
    return sum;
}

INLINE void copy_words(void* to, const void* from, const int words) {
#pragma unroll
    for (int word = 0; word < words; word++)
        STORE(((unaligned32*)to)[word], ((const unaligned32*)from)[word]);
}

INLINE __u32 segment_bytes(const struct reply* reply) { return TCP_BYTES + reply->tail_bytes; }

/* While the tail holds only options. */
INLINE __u64 sum_tcp_header(const struct reply* reply) {
    __u64 sum = sum_words(reply->tcp, TCP_BYTES / 4);
    const __u32 bytes = reply->tail_bytes;
#pragma nounroll
    for (__u32 at = 0; at < MAX_OPTION_BYTES && at < bytes; at += 4)
        sum += raw32(reply->tail + at);
    return sum;
}

INLINE void compose_ip(struct work* work, bool back) {
    const struct packet* packet = &work->packet;
    const struct weir_address* from = back ? &packet->destination : &packet->source;
    const struct weir_address* to = back ? &packet->source : &packet->destination;
    const __u32 hops = back ? REPLY_HOP_LIMIT : packet->hop_limit;
    const __u32 bytes = segment_bytes(&work->reply);
    __u32* ip = work->reply.ip;
    if (packet->family == WEIR_IPV4) {
        ip[0] = swap32(0x45000000 | (IPV4_BYTES + bytes));
        ip[1] = swap32(0x4000); /* Don't fragment. */
        ip[2] = swap32(hops << 24 | IPPROTO_TCP << 16);
        ip[3] = from->words[0];
        ip[4] = to->words[0];
        ip[2] |= (__u32)(__u16)~fold(sum_words(ip, IPV4_BYTES / 4)) << 16;
    } else {
        ip[0] = swap32(0x60000000);
        ip[1] = swap32(bytes << 16 | IPPROTO_TCP << 8 | hops);
        copy_words(ip + 2, from, 4);
        copy_words(ip + 6, to, 4);
    }
    work->reply.pseudo_sum =
        fold(sum_words(from, 4) + sum_words(to, 4) + swap16(IPPROTO_TCP) + swap16(bytes));
}

/* The client's echo is the newest server time that it knows, so it will not find it too old. */
INLINE void append_timestamp(struct reply* reply, const struct tcp_options* options) {
    const __u32 words[] = {swap32(PADDED_TIMESTAMP), options->echo, options->timestamp};
    copy_words(reply->tail, words, TIMESTAMP_BYTES / 4);
    reply->tail_bytes = TIMESTAMP_BYTES;
}

INLINE __u8 flags_for(const struct work* work, enum order_kind kind) {
    switch (kind) {
    case ORDER_SYN_ACK:
        return TCP_SYN | TCP_ACK;
    case ORDER_CLOSE:
        return TCP_ACK | TCP_FIN;
    case ORDER_ANSWER:
        return TCP_ACK | TCP_PSH | TCP_FIN;
    case ORDER_ACKNOWLEDGE:
        return TCP_ACK;
    case ORDER_RESET_CLIENT:
        return TCP_ACK | TCP_RST;
    case ORDER_PLAIN_SYN:
        return work->order.tcp_flags & ~(TCP_PSH | TCP_FIN);
    default:
        return TCP_RST;
    }
}

/* Leaves the TCP checksum at zero, and gives its two parts: tc must add them one by one. */
INLINE void compose(struct work* work, enum order_kind kind) {
    const struct packet* packet = &work->packet;
    const struct order* order = &work->order;
    struct reply* reply = &work->reply;
    const bool back = goes_back(kind);

    reply->tail_bytes = 0;
    if (kind == ORDER_PLAIN_SYN) {
        copy_words(reply->tail, work->options.bytes, MAX_OPTION_BYTES / 4);
        reply->tail_bytes = work->options.length;
    } else if (kind == ORDER_SYN_ACK) {
        /* A segment size that fits every path, and no option that would have to be remembered. */
        *(unaligned32*)reply->tail = swap32(0x02040000 | SAFE_SEGMENT_BYTES);
        reply->tail_bytes = 4;
    } else if (back && work->options.has_timestamp) {
        append_timestamp(reply, &work->options);
    }

    const __u8 flags = flags_for(work, kind);
    const __u32 window = kind == ORDER_PLAIN_SYN ? packet->window : flags & TCP_RST ? 0 : 0xffff;
    const __u32 ports = (__u32)packet->source_port << 16 | packet->destination_port;
    reply->tcp[0] = swap32(back ? ports << 16 | ports >> 16 : ports);
    reply->tcp[1] = swap32(back ? order->seq : order->server_seq);
    reply->tcp[2] = back ? swap32(order->ack) : 0;
    reply->tcp[3] = swap32(segment_bytes(reply) / 4 << 28 | flags << 16 | window);
    reply->tcp[4] = 0;
    __u64 sum = sum_tcp_header(reply);
    if (kind == ORDER_ANSWER)
        sum += append_answer(reply, order->status, order->retry_after_s);
    reply->segment_sum = fold(sum);
    compose_ip(work, back);
}

INLINE void swap_link_addresses(__u8* link) {
    __u8 destination[ETH_ALEN];
    __builtin_memcpy(destination, link, ETH_ALEN);
    __builtin_memcpy(link, link + ETH_ALEN, ETH_ALEN);
    __builtin_memcpy(link + ETH_ALEN, destination, ETH_ALEN);
}

INLINE bool store_bytes(void* context, enum hook hook, __u32 offset, void* from, __u64 bytes,
                        __u32 most) {
    if (!bound_length(&bytes, most))
        return false;
    return (hook == AT_XDP ? bpf_xdp_store_bytes(context, offset, from, bytes)
                           : bpf_skb_store_bytes(context, offset, from, bytes, 0)) == 0;
}

INLINE bool store_composed(void* context, enum hook hook, struct work* work) {
    const __u32 ip_offset = work->packet.ip_offset;
    const __u32 ip_bytes = bare_ip_bytes(work->packet.family);
    struct reply* reply = &work->reply;
    return store_bytes(context, hook, ip_offset, reply->ip, ip_bytes, IPV6_BYTES) &&
           store_bytes(context, hook, ip_offset + ip_bytes, reply->tcp, segment_bytes(reply),
                       TCP_BYTES + MAX_REPLY_TAIL);
}
