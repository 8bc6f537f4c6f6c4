/* Gathers a head's facts as its bytes pass, cut anywhere. The framer says where the head ends. */
#pragma once

#include "head_facts.h"
#include "http_step.h"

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
    HEAD_COOKIE_NAME,
    HEAD_COOKIE_VALUE,
    HEAD_OTHER_COOKIE,
    HEAD_OTHER_LINE,
};

enum head_event { HEAD_NOTHING, HEAD_ADDRESS /* facts->forwarded holds one to be finished. */ };

#define NO_BYTE (-1)

INLINE void begin_name(struct head_facts* facts, enum head_state state, enum weir_name_kind kind) {
    facts->at.state = state;
    facts->at.name = weir_roll(facts->name_seed, kind);
}

INLINE void add_to_name(struct head_facts* facts, __u8 c) {
    facts->at.name = weir_roll(facts->at.name, lower(c));
}

/* A decoded byte of the target. */
STAGE int add_to_target(struct head_facts* facts, __u32 c) {
    if (!facts)
        return 0;
    if (facts->at.state == HEAD_PATH)
        add_to_path(facts, c);
    else if (facts->at.state == HEAD_QUERY_NAME)
        add_to_name(facts, c);
    else if (facts->at.field)
        add_to_value(facts, c);
    return 0;
}

/* A broken escape stands for itself in an argument, and makes nginx refuse a path. */
INLINE void abandon_escape(struct head_facts* facts) {
    struct head_progress* at = &facts->at;
    if (at->state == HEAD_PATH)
        at->flags |= FACT_PATH_UNCLEAR;
    add_to_target(facts, '%');
    if (at->escape == 1)
        add_to_target(facts, at->first_digit);
    at->escape = 0;
}

/* Returns whether the byte was part of an escape. */
INLINE bool continue_escape(struct head_facts* facts, __u8 c) {
    struct head_progress* at = &facts->at;
    if (hex_value(c) < 0) {
        abandon_escape(facts);
        return false;
    }
    if (--at->escape)
        at->first_digit = c;
    else
        add_to_target(facts, hex_value(at->first_digit) * 16 + hex_value(c));
    return true;
}

INLINE void read_path_or_query(struct head_facts* facts, struct weir_head_rules* rules, __u8 c) {
    struct head_progress* at = &facts->at;
    if (at->escape && continue_escape(facts, c))
        return;
    const bool in_path = at->state == HEAD_PATH;
    const bool ends_target = c <= ' ' || c == '#';
    if (c == '%') {
        at->escape = 2;
    } else if (ends_target || c == (in_path ? '?' : '&')) {
        if (in_path)
            end_path(facts);
        end_value(facts);
        begin_name(facts, HEAD_QUERY_NAME, WEIR_QUERY);
        if (ends_target || !rules->reads_query)
            at->state = c == '\n' ? HEAD_FIELD_START : HEAD_OTHER_LINE;
    } else if (c == '=' && at->state == HEAD_QUERY_NAME) {
        begin_value(facts, rules);
        at->state = HEAD_QUERY_VALUE;
    } else {
        add_to_target(facts, c == '+' && !in_path ? ' ' : c);
    }
}

/* Everything up to the path. A target like "*" or "host:443" has none. */
INLINE bool read_before_path(struct head_facts* facts, struct weir_head_rules* rules, __u8 c) {
    struct head_progress* at = &facts->at;
    if (at->state == HEAD_START && c != '\r' && c != '\n') {
        facts->name_seed = rules->name_seed;
        at->method = weir_text_seed(rules->digest_key[0]);
        at->state = HEAD_METHOD;
    }
    if (at->state == HEAD_METHOD) {
        if (c == ' ')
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
            add_to_host(facts, c);
            return false;
        }
        end_host(facts);
        at->flags |= FACT_HOST_IN_TARGET;
        at->state = HEAD_PATH;
        add_to_target(facts, '/');
    }
    return at->state == HEAD_PATH;
}

STAGE int read_request_line_byte(struct head_facts* facts, struct weir_head_rules* rules, __u32 c) {
    if (facts && rules && (facts->at.state >= HEAD_PATH || read_before_path(facts, rules, c)))
        read_path_or_query(facts, rules, c);
    return 0;
}

/* Blanks around a value are dropped, and a run of them inside it is one space. */
INLINE void add_to_trimmed_value(struct head_facts* facts, __u8 c) {
    if (is_blank(c)) {
        facts->at.flags |= facts->value.bytes ? FACT_BLANK_DUE : 0;
        return;
    }
    if (facts->at.flags & FACT_BLANK_DUE)
        add_to_value(facts, ' ');
    facts->at.flags &= ~FACT_BLANK_DUE;
    add_to_value(facts, c);
}

INLINE void begin_header_value(struct head_facts* facts, struct weir_head_rules* rules) {
    struct head_progress* at = &facts->at;
    const int role = begin_value(facts, rules);
    at->state = at->field ? HEAD_VALUE : HEAD_OTHER_LINE;
    if (role == WEIR_ROLE_COOKIE) {
        begin_name(facts, HEAD_COOKIE_NAME, WEIR_COOKIE);
    } else if (role == WEIR_ROLE_FORWARDED) {
        facts->forwarded = (struct address_reader){};
        at->state = HEAD_FORWARDED;
    } else if (role == WEIR_ROLE_HOST && !(at->flags & FACT_HOST_IN_TARGET)) {
        at->state = at->flags & FACT_HOST_HEADER ? HEAD_OTHER_LINE : HEAD_HOST;
        at->flags |= at->flags & FACT_HOST_HEADER ? FACT_HOST_UNCLEAR : FACT_HOST_HEADER;
    }
}

/* As nginx reads them: names in any case, and a comma ends a cookie that is not wanted. */
INLINE void read_cookie_byte(struct head_facts* facts, struct weir_head_rules* rules, __u8 state,
                             __u8 c) {
    if (c == ';' || (c == ',' && state != HEAD_COOKIE_VALUE)) {
        end_value(facts);
        begin_name(facts, HEAD_COOKIE_NAME, WEIR_COOKIE);
    } else if (state == HEAD_COOKIE_NAME && c == '=') {
        begin_value(facts, rules);
        facts->at.state = facts->at.field ? HEAD_COOKIE_VALUE : HEAD_OTHER_COOKIE;
    } else if (state == HEAD_COOKIE_NAME && !is_blank(c)) {
        add_to_name(facts, c);
    }
}

STAGE int read_field_byte(struct head_facts* facts, struct weir_head_rules* rules, __u32 c) {
    if (!facts || !rules)
        return HEAD_NOTHING;
    const __u8 state = facts->at.state;
    if (c == '\n') {
        if (state == HEAD_HOST)
            end_host(facts);
        end_value(facts);
        facts->at.state = HEAD_FIELD_START;
    } else if (state == HEAD_FIELD_NAME) {
        if (c == ':')
            begin_header_value(facts, rules);
        else
            add_to_name(facts, c);
    } else if (state == HEAD_HOST) {
        add_to_host(facts, c);
    } else {
        if (state >= HEAD_COOKIE_NAME)
            read_cookie_byte(facts, rules, state, c);
        if (facts->at.field && facts->at.state == state)
            add_to_trimmed_value(facts, c);
    }
    if (state != HEAD_FORWARDED)
        return HEAD_NOTHING;
    if (c == ',' || c == '\n' || is_blank(c))
        return facts->forwarded.flags ? HEAD_ADDRESS : HEAD_NOTHING;
    read_address_byte(&facts->forwarded, c);
    return HEAD_NOTHING;
}

/* Digests a word of a value at once, if it holds only plain bytes. Returns whether it did. */
STAGE int read_value_word(struct head_facts* facts, struct http_text* text) {
    if (!facts || !text || text->at + 8 > text->end)
        return false;
    struct weir_digest* value = &facts->value;
    const __u64 word = raw64(text->bytes + text_index(text->at));
    const __u64 blanks_and_controls = (word - ONES * (' ' + 1)) & ~word & (ONES << 7);
    if ((blanks_and_controls | bytes_equal(word, ';')) || (facts->at.flags & FACT_BLANK_DUE) ||
        value->bytes + 8 > WEIR_MAX_VALUE)
        return false;
    const __u32 held_bits = value->bytes % 8 * 8;
    weir_digest_word(value, value->word | word << held_bits);
    value->word = word >> (63 - held_bits) >> 1;
    value->bytes += 8;
    text->at += 8;
    return true;
}

STAGE int skip_cookie(struct head_facts* facts, struct http_text* text) {
    const int delimiter = facts && text ? text_seek(text, ';', ',') : NO_BYTE;
    if (delimiter != NO_BYTE)
        begin_name(facts, delimiter == '\n' ? HEAD_FIELD_START : HEAD_COOKIE_NAME, WEIR_COOKIE);
    return 0;
}

/* Goes a word at a time where it can. Returns whether it did. */
INLINE bool read_in_bulk(struct head_facts* facts, const struct weir_head_rules* rules,
                         struct http_text* text, __u8 state) {
    if (state == HEAD_OTHER_COOKIE)
        skip_cookie(facts, text);
    /* Bit 0 is no letter's, and keeps the set from being empty. */
    else if (state == HEAD_OTHER_LINE &&
             text_skip_lines(text, rules->header_initials | 1, rules->no_third_bytes))
        facts->at.state = HEAD_FIELD_START;
    return state >= HEAD_OTHER_COOKIE ||
           ((state == HEAD_VALUE || state == HEAD_COOKIE_VALUE) && read_value_word(facts, text));
}

/* Reads some of text->at to text->end, and stops at an event. */
STAGE int read_head_text(struct head_facts* facts, struct weir_head_rules* rules,
                         struct http_text* text) {
    if (!facts || !rules || !text)
        return HEAD_NOTHING;
    for (int bytes = 0; bytes < HEAD_BYTES_PER_STEP && LOAD(text->at) < LOAD(text->end); bytes++) {
        const __u8 state = LOAD(facts->at.state);
        if (read_in_bulk(facts, rules, text, state))
            continue;
        const __u8 c = text->bytes[text_index(text->at++)];
        if (state == HEAD_COOKIE_NAME && c == ' ')
            continue;
        if (state == HEAD_PATH && c >= 'A' && !LOAD(facts->at.escape)) {
            append_to_path(facts, c);
        } else if (state < HEAD_FIELD_START) {
            read_request_line_byte(facts, rules, c);
        } else if (state == HEAD_FIELD_START) {
            begin_name(facts,
                       c > ' ' && (rules->header_initials >> (c & 31) & 1) ? HEAD_FIELD_NAME
                                                                           : HEAD_OTHER_LINE,
                       WEIR_HEADER);
            add_to_name(facts, c);
        } else if ((c >= 'A' || c == '-') &&
                   (state == HEAD_FIELD_NAME || state == HEAD_COOKIE_NAME)) {
            add_to_name(facts, c);
        } else if (read_field_byte(facts, rules, c) == HEAD_ADDRESS) {
            return HEAD_ADDRESS;
        }
    }
    return HEAD_NOTHING;
}
