/* Parses a request's head as its bytes pass, cut anywhere. The framer says where the head ends. */
#pragma once

#include "base/compiler.h"
#include "http/forwarded.h"
#include "http/forwarded_pairs.h"
#include "http/framer_step.h"
#include "http/parsed_head.h"
#include "http/text.h"
#include "weir/digest.h"
#include "weir/requests.h"

#define HEAD_BYTES_PER_STEP 32

enum head_state {
    HEAD_START,
    HEAD_METHOD,
    HEAD_BEFORE_TARGET,
    HEAD_SCHEME,
    HEAD_AUTHORITY,
    HEAD_PATH,
    HEAD_QUERY_NAME,
    HEAD_QUERY_VALUE,
    /* From here on, the target has been read. */
    HEAD_FIELD_START,
    HEAD_FIELD_NAME,
    HEAD_VALUE,
    HEAD_HOST,
    HEAD_FORWARDED,
    HEAD_FETCH_METADATA,
    /* These are compared by order, so the state for another header goes above them. */
    HEAD_COOKIE_NAME,
    HEAD_COOKIE_VALUE,
    HEAD_OTHER_COOKIE,
    HEAD_OTHER_LINE,
};

enum head_event { HEAD_NOTHING, HEAD_ADDRESS /* head->forwarded holds one to be finished. */ };

#define NO_BYTE (-1)

static __always_inline void begin_name(struct parsed_head* head, enum head_state state,
                                       enum weir_name_kind kind) {
    head->at.state = state;
    head->at.name = weir_roll(head->name_seed, kind);
}

static __always_inline void add_to_name(struct parsed_head* head, __u8 c) {
    head->at.name = weir_roll(head->at.name, lower(c));
}

/* A decoded byte of the target. */
__noinline int add_to_target(struct parsed_head* head, __u32 c, int is_escaped) {
    if (!head)
        return 0;
    if (head->at.state == HEAD_PATH)
        add_to_path(head, c, is_escaped);
    else if (head->at.state == HEAD_QUERY_NAME)
        add_to_name(head, c);
    else if (head->at.field)
        add_to_value(head, c);
    return 0;
}

/* A broken escape stands for itself, to a server that does not refuse it. */
static __always_inline void abandon_escape(struct parsed_head* head) {
    struct head_progress* at = &head->at;

    add_to_target(head, '%', false);
    if (at->escape == 1)
        add_to_target(head, at->first_digit, false);
    at->escape = 0;
}

/* Returns whether the byte was part of an escape. */
static __always_inline bool continue_escape(struct parsed_head* head, __u8 c) {
    struct head_progress* at = &head->at;
    if (hex_value(c) < 0) {
        abandon_escape(head);
        return false;
    }
    if (--at->escape)
        at->first_digit = c;
    else
        add_to_target(head, hex_value(at->first_digit) * 16 + hex_value(c), true);
    return true;
}

static __always_inline void read_path_or_query(struct parsed_head* head,
                                               const struct weir_head_rules* rules, __u8 c) {
    struct head_progress* at = &head->at;
    if (at->escape && continue_escape(head, c))
        return;
    const bool in_path = at->state == HEAD_PATH;
    const bool ends_target = c <= ' ' || c == '#';
    if (c == '%') {
        at->escape = 2;
    } else if (ends_target || c == (in_path ? '?' : '&')) {
        if (in_path)
            end_path(head);
        end_value(head);
        begin_name(head, HEAD_QUERY_NAME, WEIR_QUERY);
        if (ends_target || !rules->reads_query)
            at->state = c == '\n' ? HEAD_FIELD_START : HEAD_OTHER_LINE;
    } else if (c == '=' && at->state == HEAD_QUERY_NAME) {
        begin_value(head, rules, head->at.name);
        at->state = HEAD_QUERY_VALUE;
    } else {
        add_to_target(head, c == '+' && !in_path ? ' ' : c, false);
    }
}

/* Everything up to the path. A target like "*" or "host:443" has none. */
static __always_inline bool read_before_path(struct parsed_head* head,
                                             const struct weir_head_rules* rules, __u8 c) {
    struct head_progress* at = &head->at;
    if (at->state == HEAD_START && c != '\r' && c != '\n') {
        head->name_seed = rules->name_seed;
        at->method = weir_text_seed(rules->digest_key[0]);
        at->longest_run = rules->longest_path + SEGMENT_ROOM;
        at->flags |= is_token(c) ? 0 : PARSED_METHOD_UNCLEAR;
        at->state = HEAD_METHOD;
    }
    if (at->state == HEAD_METHOD) {
        if (!is_token(c))
            at->state = HEAD_BEFORE_TARGET;
        else
            at->method = weir_roll(at->method, lower(c));
    } else if (at->state == HEAD_BEFORE_TARGET && c != ' ') {
        at->state = c == '/' ? HEAD_PATH : HEAD_SCHEME;
    } else if (at->state == HEAD_SCHEME) {
        if (c <= ' ')
            at->state = c == '\n' ? HEAD_FIELD_START : HEAD_OTHER_LINE;
        else if (c == '/' && at->first_digit++)
            at->state = HEAD_AUTHORITY;
    } else if (at->state == HEAD_AUTHORITY) {
        if (c > ' ' && c != '/' && c != '?' && c != '#') {
            add_to_host(head, c);
            return false;
        }
        end_host(head);
        at->flags |= PARSED_HOST_IN_TARGET;
        at->state = HEAD_PATH;
        add_to_target(head, '/', false);
    }
    return at->state == HEAD_PATH;
}

__noinline int read_request_line_byte(struct parsed_head* head, const struct weir_head_rules* rules,
                                      __u32 c) {
    if (head && rules && (head->at.state >= HEAD_PATH || read_before_path(head, rules, c)))
        read_path_or_query(head, rules, c);
    return 0;
}

/* Blanks around a value are dropped, and a run of them inside it is one space. */
static __always_inline void add_to_trimmed_value(struct parsed_head* head, __u8 c) {
    if (is_blank(c)) {
        head->at.flags |= head->value.bytes ? PARSED_BLANK_DUE : 0;
        return;
    }
    if (head->at.flags & PARSED_BLANK_DUE)
        add_to_value(head, ' ');
    head->at.flags &= ~PARSED_BLANK_DUE;
    add_to_value(head, c);
}

static __always_inline void begin_header_value(struct parsed_head* head,
                                               const struct weir_head_rules* rules) {
    struct head_progress* at = &head->at;
    const int role = begin_value(head, rules, head->at.name);
    at->state = at->field ? HEAD_VALUE : HEAD_OTHER_LINE;
    if (role == WEIR_ROLE_COOKIE) {
        begin_name(head, HEAD_COOKIE_NAME, WEIR_COOKIE);
    } else if (role == WEIR_ROLE_FORWARDED) {
        head->forwarded = (struct address_reader){};
        at->state = HEAD_FORWARDED;
        begin_pair(at);
    } else if (role == WEIR_ROLE_FETCH_METADATA) {
        at->state = HEAD_FETCH_METADATA;
        at->name = 0;
    } else if (role == WEIR_ROLE_HOST && !(at->flags & PARSED_HOST_IN_TARGET)) {
        at->state = at->flags & PARSED_HOST_HEADER ? HEAD_OTHER_LINE : HEAD_HOST;
        at->flags |= at->flags & PARSED_HOST_HEADER ? PARSED_HOST_UNCLEAR : PARSED_HOST_HEADER;
    }
}

/* As nginx reads them: names in any case, and a comma ends a cookie that is not wanted. */
static __always_inline void read_cookie_byte(struct parsed_head* head,
                                             const struct weir_head_rules* rules, __u8 state,
                                             __u8 c) {
    if (c == ';' || (c == ',' && state != HEAD_COOKIE_VALUE)) {
        end_value(head);
        begin_name(head, HEAD_COOKIE_NAME, WEIR_COOKIE);
    } else if (state == HEAD_COOKIE_NAME && c == '=') {
        begin_value(head, rules, head->at.name);
        head->at.state = head->at.field ? HEAD_COOKIE_VALUE : HEAD_OTHER_COOKIE;
    } else if (state == HEAD_COOKIE_NAME && !is_blank(c)) {
        add_to_name(head, c);
    }
}

/* Sec-Fetch-Site, -Mode and -Dest have these values to themselves, so their last bytes tell. */
__noinline int read_fetch_metadata(struct parsed_head* head, __u32 c) {
    if (!head || is_blank(c))
        return 0;
    const __u64 last = head->at.name;
    head->at.name = last << 8 | lower(c);
    if (c != '\n')
        return 0;
    if (last == 0x6f73732d73697465) /* "oss-site" */
        head->at.flags |= PARSED_CROSS_SITE;
    else if (last == 0x6e61766967617465) /* "navigate" */
        head->at.flags |= PARSED_NAVIGATION;
    else if (last << 24 >> 24 == 0x6672616d65 ||             /* "frame" */
             last == 0x656d626564 || last == 0x6f626a656374) /* "embed", "object" */
        head->at.flags |= PARSED_EMBEDDED;
    return 0;
}

__noinline int read_field_byte(struct parsed_head* head, const struct weir_head_rules* rules,
                               __u32 c) {
    if (!head || !rules)
        return HEAD_NOTHING;
    const __u8 state = head->at.state;
    if (state == HEAD_FETCH_METADATA)
        read_fetch_metadata(head, c);
    if (c == '\n') {
        if (state == HEAD_HOST)
            end_host(head);
        end_value(head);
        head->at.state = HEAD_FIELD_START;
    } else if (state == HEAD_FIELD_NAME) {
        if (c == ':')
            begin_header_value(head, rules);
        else
            add_to_name(head, c);
    } else if (state == HEAD_HOST) {
        add_to_host(head, c);
    } else {
        if (state >= HEAD_COOKIE_NAME)
            read_cookie_byte(head, rules, state, c);
        if (head->at.field && head->at.state == state)
            add_to_trimmed_value(head, c);
    }
    if (state != HEAD_FORWARDED)
        return HEAD_NOTHING;
    if (rules->reads_forwarded_pairs)
        return read_forwarded_byte(head, c) ? HEAD_ADDRESS : HEAD_NOTHING;
    if (c == ',' || c == '\n' || is_blank(c))
        return head->forwarded.flags ? HEAD_ADDRESS : HEAD_NOTHING;
    read_address_byte(&head->forwarded, c);
    return HEAD_NOTHING;
}

/* Digests a word of a value at once, if it holds only plain bytes. Returns whether it did. */
__noinline int read_value_word(struct parsed_head* head, struct http_text* text) {
    if (!head || !text || text->at + 8 > text->end)
        return false;
    struct weir_digest* value = &head->value;
    const __u64 word = load64(text->bytes + text_index(text->at));
    const __u64 blanks_and_controls = (word - ONES * (' ' + 1)) & ~word & (ONES << 7);
    if ((blanks_and_controls | bytes_equal(word, ';')) || (head->at.flags & PARSED_BLANK_DUE) ||
        value->bytes + 8 > WEIR_MAX_VALUE)
        return false;
    const __u32 held_bits = value->bytes % 8 * 8;
    weir_digest_word(value, value->word | word << held_bits);
    value->word = word >> (63 - held_bits) >> 1;
    value->bytes += 8;
    text->at += 8;
    return true;
}

__noinline int skip_cookie(struct parsed_head* head, struct http_text* text) {
    const int delimiter = head && text ? text_seek(text, ';', ',') : NO_BYTE;
    if (delimiter != NO_BYTE)
        begin_name(head, delimiter == '\n' ? HEAD_FIELD_START : HEAD_COOKIE_NAME, WEIR_COOKIE);
    return 0;
}

/* Goes a word at a time where it can. Returns whether it did. */
static __always_inline bool read_in_bulk(struct parsed_head* head,
                                         const struct weir_head_rules* rules,
                                         struct http_text* text, __u8 state) {
    if (state == HEAD_OTHER_COOKIE)
        skip_cookie(head, text);
    /* Bit 0 is no letter's, and keeps the set from being empty. */
    else if (state == HEAD_OTHER_LINE &&
             text_skip_lines(text, rules->header_initials | 1, rules->no_third_bytes))
        head->at.state = HEAD_FIELD_START;
    return state >= HEAD_OTHER_COOKIE ||
           ((state == HEAD_VALUE || state == HEAD_COOKIE_VALUE) && read_value_word(head, text));
}

/* For a head of which weir will not see the rest, though the server does. */
static __always_inline void doubt_the_rest(struct head_progress* at) {
    at->seen = 0;
    at->flags |= PARSED_CLIENT_UNREADABLE | (at->state <= HEAD_METHOD ? PARSED_METHOD_UNCLEAR : 0) |
                 (at->state <= HEAD_PATH ? PARSED_PATH_UNCLEAR : 0) |
                 (!at->host_length || at->state == HEAD_HOST ? PARSED_HOST_UNCLEAR : 0);
}

/* Reads some of text->at to text->end, and stops at an event. */
__noinline int parse_head_text(struct parsed_head* head, const struct weir_head_rules* rules,
                               struct http_text* text) {
    if (!head || !rules || !text)
        return HEAD_NOTHING;
    for (int bytes = 0; bytes < HEAD_BYTES_PER_STEP && READ_ONCE(text->at) < READ_ONCE(text->end);
         bytes++) {
        const __u8 state = READ_ONCE(head->at.state);
        if (read_in_bulk(head, rules, text, state))
            continue;
        const __u8 c = text->bytes[text_index(text->at++)];
        if (state == HEAD_COOKIE_NAME && c == ' ')
            continue;
        if (state == HEAD_PATH && c >= 'A' && c != '\\' &&
            !(READ_ONCE(head->at.escape) | (READ_ONCE(head->at.flags) & PARSED_HAS_LITERAL))) {
            append_to_path(head, c);
        } else if (state < HEAD_FIELD_START) {
            read_request_line_byte(head, rules, c);
        } else if (state == HEAD_FIELD_START) {
            begin_name(head,
                       c > ' ' && (rules->header_initials >> (c & 31) & 1) ? HEAD_FIELD_NAME
                                                                           : HEAD_OTHER_LINE,
                       WEIR_HEADER);
            add_to_name(head, c);
        } else if ((c >= 'A' || c == '-') &&
                   (state == HEAD_FIELD_NAME || state == HEAD_COOKIE_NAME)) {
            add_to_name(head, c);
        } else if (read_field_byte(head, rules, c) == HEAD_ADDRESS) {
            return HEAD_ADDRESS;
        }
    }
    return HEAD_NOTHING;
}
