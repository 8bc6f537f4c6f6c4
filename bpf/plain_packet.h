/*
 * A short cut through packet.h for nearly all traffic: untagged, unfragmented TCP or UDP with a
 * bare IP header. It finds the ports in registers, so a packet that matches no rule costs next to
 * nothing.
 */
#pragma once

#include "packet.h"

struct plain_packet {
    const __u8* ip;
    const __u8* transport;
    __u32 ip_bytes;
    __u32 family;
    __u32 protocol;
};

INLINE bool accept_plain(struct plain_packet* plain, __u8 ip_protocol, __u32 frame_bytes) {
    plain->transport = plain->ip + bare_ip_bytes(plain->family);
    plain->protocol = ip_protocol == IPPROTO_UDP ? WEIR_UDP : WEIR_TCP;
    return plain->ip_bytes + ETH_HLEN <= frame_bytes &&
           plain->ip_bytes >= bare_ip_bytes(plain->family) + UDP_BYTES &&
           (ip_protocol == IPPROTO_UDP || ip_protocol == IPPROTO_TCP);
}

/* Both test the EtherType and the first byte of the IP header at once. */
INLINE bool find_plain_ipv4(const __u8* data, const __u8* end, __u32 frame_bytes,
                            struct plain_packet* plain) {
    const __u8* ip = data + ETH_HLEN;
    if (ip + IPV4_BYTES + UDP_BYTES > end || (raw32(data + 12) & 0xffffff) != 0x450008 ||
        (*(const unaligned16*)(ip + 6) & swap16(0x3fff)))
        return false;
    *plain = (struct plain_packet){.ip = ip, .ip_bytes = big16(ip + 2), .family = WEIR_IPV4};
    return accept_plain(plain, ip[9], frame_bytes);
}

/* A source that begins with 64 zeros may be a mapped one. */
INLINE bool find_plain_ipv6(const __u8* data, const __u8* end, __u32 frame_bytes,
                            struct plain_packet* plain) {
    const __u8* ip = data + ETH_HLEN;
    if (ip + IPV6_BYTES + UDP_BYTES > end || (raw32(data + 12) & 0xf0ffff) != 0x60dd86 ||
        !raw64(ip + 8))
        return false;
    *plain = (struct plain_packet){
        .ip = ip, .ip_bytes = IPV6_BYTES + big16(ip + 4), .family = WEIR_IPV6};
    return accept_plain(plain, ip[6], frame_bytes);
}

INLINE __u16 plain_source_port(const struct plain_packet* plain) { return big16(plain->transport); }
INLINE __u16 plain_destination_port(const struct plain_packet* plain) {
    return big16(plain->transport + 2);
}

INLINE struct weir_address plain_source(const struct plain_packet* plain) {
    if (plain->family == WEIR_IPV4)
        return (struct weir_address){{raw32(plain->ip + 12), 0}};
    return (struct weir_address){{raw64(plain->transport - 32), raw64(plain->transport - 24)}};
}

INLINE bool read_plain_packet(const struct plain_packet* plain, const __u8* end,
                              struct packet* packet) {
    const __u8* transport = plain->transport;
    const __u32 header_bytes = bare_ip_bytes(plain->family);
    packet->source = plain_source(plain);
    if (plain->family == WEIR_IPV4) {
        packet->destination = (struct weir_address){{raw32(plain->ip + 16), 0}};
        packet->hop_limit = plain->ip[8];
    } else {
        packet->destination = (struct weir_address){{raw64(transport - 16), raw64(transport - 8)}};
        packet->hop_limit = plain->ip[7];
    }
    packet->ip_bytes = plain->ip_bytes;
    packet->ip_offset = ETH_HLEN;
    packet->transport_offset = ETH_HLEN + header_bytes;
    packet->source_port = plain_source_port(plain);
    packet->destination_port = plain_destination_port(plain);
    packet->family = plain->family;
    packet->protocol = plain->protocol;
    packet->traits = 0;
    if (plain->protocol == WEIR_UDP)
        return true;
    if (transport + TCP_BYTES > end)
        return false;
    const __u32 tcp_bytes = (transport[12] >> 4) * 4;
    if (tcp_bytes < TCP_BYTES || header_bytes + tcp_bytes > plain->ip_bytes)
        return false;
    read_tcp_header(transport, tcp_bytes, packet);
    return true;
}

/* Fills in what parse_packet would. False leaves the frame to it. */
INLINE bool parse_plain_packet(const __u8* data, const __u8* end, __u32 frame_bytes,
                               struct packet* packet) {
    struct plain_packet plain;
    if (find_plain_ipv4(data, end, frame_bytes, &plain))
        return read_plain_packet(&plain, end, packet);
    return find_plain_ipv6(data, end, frame_bytes, &plain) &&
           read_plain_packet(&plain, end, packet);
}
