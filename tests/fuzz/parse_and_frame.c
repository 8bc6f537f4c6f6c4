/*
 * libFuzzer's target for the packet parser, the HTTP framer and the head parser, compiled for the
 * host.
 */
#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "http/framer_step.h"
#include "http/head_parser.h"
#include "http/request_lines.h"
#include "parse/parser.h"
#include "parse/plain.h"
#include "reference_path.h"
#include "require.h"

static void check_short_cut(const uint8_t* frame, size_t size) {
    struct packet quick = {.frame_bytes = size};
    struct packet full = quick;
    if (!parse_plain_packet(frame, frame + size, size, &quick))
        return;
    require(parse_packet(frame, frame + size, size, false, &full) == PARSED);
    quick.ip_protocol = full.ip_protocol;
    require(memcmp(&quick, &full, offsetof(struct packet, hop_limit) + 1) == 0);
}

static void check_parser(const uint8_t* frame, size_t size, bool raw_ip) {
    struct packet packet = {};
    if (parse_packet(frame, frame + size, size, raw_ip, &packet) != PARSED)
        return;
    const size_t ip_end = packet.ip_offset + packet.ip_bytes;
    require(ip_end <= size && packet.transport_offset + sizeof(struct udphdr) <= ip_end);
    if (packet.protocol == WEIR_TCP && !(packet.traits & TRAIT_TINY_FRAGMENT))
        require(packet.payload_offset >= packet.transport_offset + sizeof(struct tcphdr) &&
                packet.payload_offset + packet.payload_bytes == ip_end);
}

/* A digest of every event and where it fell, with the text handed over `piece` bytes at a time. */
static uint64_t frame_in_pieces(const uint8_t* data, size_t size, size_t piece, bool is_response) {
    struct http_framer framer = {.flags = is_response ? HTTP_IS_RESPONSE : 0};
    struct http_text text;
    http_await_message(&framer);
    /* What lies beyond the text must not matter. */
    memset(text.bytes, piece % 2 ? '\n' : ' ', sizeof(text.bytes));
    uint64_t digest = 0;
    for (size_t start = 0; start < size && framer.state != HTTP_LOST; start += piece) {
        text.at = 0;
        text.end = min_u64(piece, size - start);
        memcpy(text.bytes, data + start, text.end);
        while (text.at < text.end && framer.state != HTTP_LOST) {
            const uint32_t before = text.at;
            const uint32_t skipped = min_u64(framer.skip, text.end - text.at);
            text.at += skipped;
            framer.skip -= skipped;
            const int event = skipped ? HTTP_NOTHING : http_step(&framer, &text);
            require(text.at > before && text.at <= text.end);
            if (event == HTTP_HEAD_ENDED)
                http_begin_body(&framer);
            if (event != HTTP_NOTHING)
                digest = digest * 1000003 + (start + text.at) * 4 + event;
        }
    }
    return digest * 1000003 + framer.state + framer.skip * 256;
}

static void want(struct weir_head_rules* rules, enum weir_name_kind kind, const char* text,
                 struct weir_name name) {
    name.hash = weir_roll(rules->name_seed, kind);
    for (const char* at = text; *at; at++)
        name.hash = weir_roll(name.hash, *at);
    rules->names[weir_name_slot(name.hash)] = name;
}

static void gather_in_pieces(const uint8_t* data, size_t size, size_t piece,
                             struct parsed_head* head) {
    static struct weir_head_rules rules = {.header_initials = ~0U, .reads_query = true};
    want(&rules, WEIR_HEADER, "h", (struct weir_name){.role = WEIR_ROLE_HOST});
    want(&rules, WEIR_HEADER, "c", (struct weir_name){.role = WEIR_ROLE_COOKIE});
    want(&rules, WEIR_HEADER, "f", (struct weir_name){.role = WEIR_ROLE_FORWARDED, .field = 1});
    want(&rules, WEIR_HEADER, "s", (struct weir_name){.role = WEIR_ROLE_FETCH_METADATA});
    want(&rules, WEIR_COOKIE, "k", (struct weir_name){.field = 2});
    want(&rules, WEIR_QUERY, "k", (struct weir_name){.field = WEIR_MAX_FIELDS});
    rules.reads_forwarded_pairs = size % 2;
    struct http_text text;
    memset(text.bytes, piece % 2 ? '\n' : ';', sizeof(text.bytes));
    memset(head, 0, sizeof(*head));
    for (size_t start = 0; start < size; start += piece) {
        text.at = 0;
        text.end = min_u64(piece, size - start);
        memcpy(text.bytes, data + start, text.end);
        while (text.at < text.end) {
            if (parse_head_text(head, &rules, &text) == HEAD_ADDRESS) {
                head->client_family = finish_address(&head->forwarded, &head->client);
                memset(&head->forwarded, 0, sizeof(head->forwarded));
            }
            require(head->at.segment_start <= head->at.path_length &&
                    head->at.path_length <= PATH_ROOM);
        }
    }
}

static void check_head_parser(const uint8_t* data, size_t size, size_t piece) {
    struct parsed_head cut;
    struct parsed_head whole;
    gather_in_pieces(data, size, piece, &cut);
    gather_in_pieces(data, size, TEXT_BYTES, &whole);
    require(memcmp((const void*)&cut, (const void*)&whole, sizeof(cut)) == 0);
}

/*
 * Mutation seldom makes a long path, so some bytes stand for parts of one, and some for a run of
 * letters that ends near the limit or near twice that.
 */
static void expand_target(const uint8_t* data, size_t size, char* target) {
    static const char* const PARTS[] = {"/", "/..", "/../", "/.", "/a", "%2f", "%2E", ";"};
    enum { FIRST_PART = 0x80, FIRST_RUN = 0xc0, FIRST_PLAIN = 0xe0, NEAR = 8 };
    size_t length = 0;
    target[length++] = '/';
    for (size_t at = 0; at < size && length + NEAR < MAX_TARGET; at++) {
        const uint8_t c = data[at];
        if (c < FIRST_PART || c >= FIRST_PLAIN) {
            target[length++] = (char)c;
        } else if (c < FIRST_RUN) {
            length = stpcpy(target + length, PARTS[c % 8]) - target;
        } else {
            const size_t end = (c & 16 ? 2 : 1) * WEIR_MAX_PATH - NEAR + c % 16;
            while (length < end)
                target[length++] = 'x';
        }
    }
    target[length] = 0;
}

/* A long path may be shortened or called unclear, but is never read as another. */
static void check_path(const uint8_t* data, size_t size, size_t piece) {
    char line[MAX_TARGET + sizeof("GET ")] = "GET ";
    char* target = line + strlen(line);
    expand_target(data, size, target);
    struct reference_path expected;
    const bool is_valid = normalise_path(target, &expected);

    const size_t length = strlen(line);
    line[length] = ' ';
    struct parsed_head head;
    gather_in_pieces((const uint8_t*)line, length + 1, piece, &head);
    const bool is_long = head.at.flags & PARSED_PATH_CUT;
    if (head.at.flags & PARSED_PATH_UNCLEAR) {
        require(!is_valid || expected.divides_servers || expected.has_wide_escape || is_long);
        return;
    }
    require(is_valid && !expected.divides_servers);
    require(!(is_long || expected.has_wide_escape) || expected.decoded_length > WEIR_MAX_PATH);
    const size_t kept = min_u64(known_path_length(&head.at), WEIR_MAX_PATH + 1);
    require(is_long || kept == min_u64(expected.length, WEIR_MAX_PATH + 1));
    require(memcmp(head.path, expected.text, kept) == 0);
}

/* Whether the byte at `last` ends a space or a tab, "HTTP/1.", digits, and a blank or a line's end.
 */
static bool ends_request_line(const uint8_t* data, size_t last) {
    static const char VERSION[] = "HTTP/1.";
    const size_t length = strlen(VERSION);
    if (!data[last] || !strchr(" \t\r\n", data[last]))
        return false;
    size_t digits = last;
    while (digits && isdigit(data[digits - 1]))
        digits--;
    return digits < last && digits > length &&
           (data[digits - length - 1] == ' ' || data[digits - length - 1] == '\t') &&
           strncasecmp((const char*)data + digits - length, VERSION, length) == 0;
}

static void check_search(const uint8_t* data, size_t size, size_t piece) {
    struct http_framer framer = {.state = HTTP_LOST};
    struct http_text text;
    memset(text.bytes, piece % 2 ? '\n' : ' ', sizeof(text.bytes));
    for (size_t start = 0; start < size; start += piece) {
        text.at = 0;
        text.end = min_u64(piece, size - start);
        memcpy(text.bytes, data + start, text.end);
        while (text.at < text.end) {
            const uint32_t before = text.at;
            const bool found = search_for_request_line(&framer, &text) == HTTP_UNFRAMED_REQUEST;
            require(text.at > before && text.at <= text.end);
            for (uint32_t at = before; at < text.at; at++)
                require(ends_request_line(data, start + at) == (found && at + 1 == text.at));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (size < 2)
        return 0;
    const bool variant = data[0] & 1;
    const size_t piece = 1 + data[0] / 2;
    check_short_cut(data + 1, size - 1);
    check_head_parser(data + 1, size - 1, piece);
    check_path(data + 1, size - 1, variant ? piece : TEXT_BYTES);
    check_search(data + 1, size - 1, piece);
    check_search(data + 1, size - 1, TEXT_BYTES);
    check_parser(data + 1, size - 1, variant);
    require(frame_in_pieces(data + 1, size - 1, piece, variant) ==
            frame_in_pieces(data + 1, size - 1, TEXT_BYTES, variant));
    return 0;
}
