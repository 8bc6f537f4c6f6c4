/* Runs the framer over text, and spares it the bytes that cannot change its mind. */
#pragma once

#include "base/compiler.h"
#include "http/framer.h"
#include "http/text.h"
#include "weir/layout.h"

#define BYTES_PER_STEP 20
#define FRAMING_FIELDS 0
#define WORDS_PER_SKIP 64

/* Takes the two sets of weir_head_rules, or FRAMING_FIELDS. */
static __always_inline bool may_matter(__u64 line_start, __u32 initials, __u32 no_third_bytes) {
    if ((__u8)line_start <= ' ')
        return true;
    if (initials != FRAMING_FIELDS)
        return initials >> (line_start & 31) & ~(no_third_bytes >> (line_start >> 16 & 31)) & 1;
    const __u64 folded = line_start | ONES * 0x20;
    return folded == load64(HTTP_TEXTS.length) || folded == load64(HTTP_TEXTS.coding);
}

/* Leaves this line, and all after it that cannot matter. Returns whether one that may is next. */
__noinline int text_skip_lines(struct http_text* text, __u32 initials, __u32 no_third_bytes) {
    if (!text)
        return false;
    const __u32 end = text->end;
    __u32 at = text->at;
    for (int words = 0; words < WORDS_PER_SKIP && at < end; words++) {
        const __u64 marks = bytes_equal(load64(text->bytes + text_index(at)), '\n');
        if (!marks) {
            at += 8;
            continue;
        }
        at += first_marked_byte(marks) + 1;
        if (at <= end && (at + 8 > end || may_matter(load64(text->bytes + text_index(at)), initials,
                                                     no_third_bytes))) {
            text->at = at;
            return true;
        }
    }
    text->at = min_u64(at, end);
    return false;
}

static __always_inline __u64 first_bytes(__u64 word, const int bytes) {
    return word & (~0ULL >> (64 - 8 * bytes));
}

/* Goes over the commonest start of a request at once, as its bytes would one by one. */
static __always_inline void leap_to_target(struct http_framer* framer, struct http_text* text) {
    const __u32 at = text->at;
    if (at + 8 > text->end || first_bytes(load64(text->bytes + text_index(at)), 5) !=
                                  bpf_cpu_to_be64(WORD('G', 'E', 'T', ' ', '/', 0, 0) << 8))
        return;
    text->at = at + 5;
    framer->number = 0;
    http_enter(framer, HTTP_TARGET);
}

/* Likewise for all but the last byte of "HTTP/1." and of "Content-Length:". */
static __always_inline void leap_into_word(struct http_framer* framer, struct http_text* text) {
    const __u32 at = READ_ONCE(text->at);
    const __u8 state = READ_ONCE(framer->state);
    const __u64 word = load64(text->bytes + text_index(at));
    if (state == HTTP_FIELD_START) {
        const __u64 next = load64(text->bytes + text_index(at + 8));
        /* Only the letters are folded: a CR would fold to the hyphen. */
        if (at + 16 > text->end || (word | ONES * 0x20 >> 8) != load64(HTTP_TEXTS.length) ||
            first_bytes(next | ONES * 0x20, 6) != first_bytes(load64(HTTP_TEXTS.length + 8), 6))
            return;
        framer->state = HTTP_LENGTH_NAME;
        framer->matched = 14;
        text->at = at + 14;
    } else if ((state == HTTP_VERSION || state == HTTP_RESPONSE_START) && !framer->matched &&
               at + 8 <= text->end && first_bytes(word, 7) == load64(HTTP_TEXTS.version)) {
        framer->matched = 6;
        text->at = at + 6;
    }
}

/* For the states that wait for a delimiter. */
static __always_inline enum http_event seek_delimiter(struct http_framer* framer,
                                                      struct http_text* text, __u8 state) {
    if (state == HTTP_REST_OF_LINE)
        return text_skip_lines(text, FRAMING_FIELDS, 0) ? http_enter(framer, HTTP_FIELD_START)
                                                        : HTTP_NOTHING;
    const int delimiter = text_seek(text, '\n', state == HTTP_TARGET ? ' ' : '\n');
    return delimiter < 0 ? HTTP_NOTHING : http_delimiter(framer, delimiter);
}

static __always_inline bool must_stop(enum http_event event, const struct http_framer* framer,
                                      const struct http_text* text) {
    return event != HTTP_NOTHING || READ_ONCE(framer->skip) ||
           READ_ONCE(text->at) >= READ_ONCE(text->end);
}

/* Reads at least one byte, and stops at an event or a body. Needs text, and `skip` at zero. */
__noinline int http_step(struct http_framer* framer, struct http_text* text) {
    if (!framer || !text)
        return HTTP_NOT_HTTP;
    if (framer->state == HTTP_REQUEST_START)
        leap_to_target(framer, text);
    if (READ_ONCE(framer->state) >= HTTP_TARGET) {
        const enum http_event event = seek_delimiter(framer, text, READ_ONCE(framer->state));
        if (must_stop(event, framer, text))
            return event;
    }
    leap_into_word(framer, text);
    for (int bytes = 0; bytes < BYTES_PER_STEP; bytes++) {
        const __u8 state = READ_ONCE(framer->state);
        if (state >= HTTP_TARGET)
            break;
        const __u32 at = READ_ONCE(text->at);
        text->at = at + 1;
        const __u8 c = text->bytes[text_index(at)];
        const enum http_event event = http_byte(framer, state, c);
        if (event >= HTTP_NOT_HTTP) {
            framer->bad_line = state <= HTTP_VERSION && c != '\n' ? event : HTTP_NOTHING;
            return event;
        }
        if (must_stop(event, framer, text))
            return event;
    }
    return HTTP_NOTHING;
}
