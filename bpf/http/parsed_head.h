/* A request's head as rules see it, and how its path, host and values are normalised. */
#pragma once

#include "base/compiler.h"
#include "http/forwarded.h"
#include "http/text.h"
#include "weir/digest.h"
#include "weir/layout.h"
#include "weir/requests.h"

/*
 * A path is kept as it is for one byte more than a pattern can have. Beyond that, a segment that is
 * longer than any pattern is shortened, and when the room is used up only the last segment is kept.
 */
#define PATH_ROOM (WEIR_MAX_PATH + 256)
#define SEGMENT_ROOM 16            /* Enough to tell ".." and "index.php" from other segments. */
#define PATH_SPAN (PATH_ROOM + 16) /* Two words may be read from the last byte on. */
#define ESCAPED_SLASH 0x7f         /* Stands for "%2f" in a literal path. */

enum parsed_flag {
    PARSED_PATH_UNCLEAR = 1 << 0, /* Servers may resolve it in ways that weir cannot tell. */
    PARSED_HOST_UNCLEAR = 1 << 1, /* Too long, or given twice. */
    PARSED_HOST_HEADER = 1 << 2,
    PARSED_HOST_IN_TARGET = 1 << 3,
    PARSED_HOST_ENDED = 1 << 4,
    PARSED_BLANK_DUE = 1 << 5,
    PARSED_HAS_CLIENT = 1 << 6,
    PARSED_LOST = 1 << 7,        /* There was no room to keep the earlier part of the head. */
    PARSED_HAS_LITERAL = 1 << 8, /* The path has a mark that servers read differently. */
    PARSED_DOT_SEGMENT = 1 << 9,
    PARSED_PARAMETER = 1 << 10,         /* The path has a semicolon. */
    PARSED_CLIENT_UNREADABLE = 1 << 11, /* What stands in the client's place is no address. */
    PARSED_IN_ELEMENT = 1 << 12,        /* These three are for a Forwarded header. */
    PARSED_IN_QUOTES = 1 << 13,
    PARSED_AFTER_BACKSLASH = 1 << 14,
    PARSED_ESCAPED_SLASH = 1 << 15,
    PARSED_PATH_CUT = 1 << 16, /* Segments are missing before the last. */
    PARSED_METHOD_UNCLEAR = 1 << 17,
    PARSED_CROSS_SITE = 1 << 18, /* These three are from the Sec-Fetch headers. */
    PARSED_NAVIGATION = 1 << 19,
    PARSED_EMBEDDED = 1 << 20,
    PARSED_LITERAL_CUT = 1 << 21, /* Its end is missing. */
};

/* Cleared for each request. */
struct head_progress {
    __u64 name;      /* The hash of the name being read. */
    __u64 method;    /* Its hash. */
    __u64 path_tail; /* A hash of the path beyond what is kept as it is. */
    __u32 seen;      /* By field. */
    __u32 ambiguous;
    __u32 path_length;
    __u32 segment_start;
    __u16 run_start; /* After the last slash or backslash. */
    __u16 longest_run;
    __u16 literal_length;
    __u16 literal_segment_start;
    __u16 script_end; /* Where an "index.php" below the root ends, or zero. */
    __u32 host_length;
    __u32 flags;
    __u8 state;
    __u8 field;  /* As in weir_name: that of the value being read. */
    __u8 escape; /* Hex digits of a percent-escape still to come. */
    __u8 first_digit;
    __u8 pair; /* An enum pair_state. */
};

struct parsed_head {
    struct head_progress at;
    __u64 name_seed; /* Tells whether the fields still have the numbers they were read under. */
    struct weir_digest value;
    struct address_reader forwarded;
    struct weir_address client;
    __u64 client_family;
    __u64 hop_before; /* A hash of the address that was named before the client's, or zero. */
    __u64 values[WEIR_MAX_FIELDS];
    __u8 host[WEIR_MAX_HOST + 1];
    /* As nginx resolves it. From PATH_SPAN on, the literal one: as a framework that does not sees
     * it. */
    __u8 path[2 * PATH_SPAN];
};

static __always_inline __u8* path_at(const struct parsed_head* head, __u64 index) {
    barrier_var(index);
    if (index > PATH_ROOM)
        index = PATH_ROOM;
    barrier_var(index);
    return (__u8*)&head->path[index];
}

/* In either path. */
static __always_inline __u8* paths_at(const struct parsed_head* head, __u64 index) {
    barrier_var(index);
    if (index > PATH_SPAN + PATH_ROOM)
        index = PATH_SPAN + PATH_ROOM;
    barrier_var(index);
    return (__u8*)&head->path[index];
}

/* Whether these nine bytes are PHP's usual front controller, in any case. */
static __always_inline bool spells_index_php(const __u8* text) {
    return (load64(text) | ONES * 0x20) == 0x68702e7865646e69 /* "index.ph" */ &&
           lower(text[8]) == 'p';
}

/* How much of the resolved path has no segment missing. */
static __always_inline __u32 known_path_length(const struct head_progress* at) {
    return at->flags & PARSED_PATH_CUT ? at->segment_start : at->path_length;
}

/* Until now the two paths were the same, and only one was kept. */
__noinline int begin_literal_path(struct parsed_head* head) {
    if (!head || (head->at.flags & PARSED_HAS_LITERAL))
        return 0;
    head->at.flags |=
        PARSED_HAS_LITERAL | (head->at.flags & PARSED_PATH_CUT ? PARSED_LITERAL_CUT : 0);
    head->at.literal_segment_start = head->at.segment_start;
    head->at.literal_length = known_path_length(&head->at);
    for (__u32 at = 0; at < PATH_ROOM && at < READ_ONCE(head->at.path_length); at += 8)
        *(unaligned64*)(head->path + PATH_SPAN + at) = load64(head->path + at);
    return 0;
}

static __always_inline bool in_dot_segment(const struct parsed_head* head) {
    const struct head_progress* at = &head->at;
    return at->path_length - at->segment_start - 1 < 2 &&
           *path_at(head, at->segment_start) == '.' && *path_at(head, at->path_length - 1) == '.';
}

static __always_inline __u8* host_at(const struct parsed_head* head, __u64 index) {
    barrier_var(index);
    return (__u8*)&head->host[index & WEIR_MAX_HOST];
}

/* A loop this long is kept apart, because older verifiers walk every turn of it for each way in. */
__noinline int drop_last_segment(struct parsed_head* head) {
    if (!head)
        return false;
    struct head_progress* at = &head->at;
    for (int steps = 0; steps < PATH_ROOM; steps++) {
        const __u32 last = READ_ONCE(at->path_length) - 1;
        WRITE_ONCE(at->path_length, last);
        /* Not by path_at, whose branch would multiply those turns. */
        __u64 before_it = last - 1;
        barrier_var(before_it);
        if (head->path[before_it % (2 * WEIR_MAX_PATH)] == '/')
            break;
    }
    at->segment_start = at->path_length;
    return true;
}

/* Resolves a "." or ".." that has just ended. Returns whether the path now ends in a slash. */
__noinline int end_segment(struct parsed_head* head) {
    if (!head)
        return false;
    struct head_progress* at = &head->at;
    const __u32 length = at->path_length - at->segment_start;
    if (length == 0)
        return at->path_length != 0;
    const __u32 unclear_if_cut = at->flags & PARSED_PATH_CUT ? PARSED_PATH_UNCLEAR : 0;
    if (length == sizeof("index.php") - 1 && at->segment_start > 1 &&
        spells_index_php(path_at(head, at->segment_start))) {
        at->script_end = at->path_length;
        at->flags |= unclear_if_cut;
    }
    if (!in_dot_segment(head))
        return false;
    begin_literal_path(head);
    at->flags |= PARSED_DOT_SEGMENT;
    at->path_length = at->segment_start;
    if (length == 1)
        return true;
    at->flags |= unclear_if_cut;
    /* A server that does not refuse a step above the root stays there. */
    return at->path_length <= 1 || unclear_if_cut || drop_last_segment(head);
}

__noinline int append_to_long_path(struct parsed_head* head, __u32 c) {
    if (!head)
        return 0;
    struct head_progress* at = &head->at;
    at->path_tail = weir_roll(at->path_tail, c);
    if (c != '/' && c != '\\' && at->path_length - at->run_start > at->longest_run)
        return 0;
    if (at->path_length + (c == '/' ? SEGMENT_ROOM : 0) >= PATH_ROOM)
        at->flags |= PARSED_PATH_CUT;
    if (c == '/' && (at->flags & PARSED_PATH_CUT))
        at->path_length = at->segment_start;
    else if (at->path_length < PATH_ROOM)
        *path_at(head, at->path_length++) = c;
    return 0;
}

static __always_inline bool is_long_path(const struct head_progress* at) {
    return at->path_length > WEIR_MAX_PATH || (at->flags & PARSED_PATH_CUT);
}

static __always_inline void append_to_path(struct parsed_head* head, __u8 c) {
    if (unlikely(is_long_path(&head->at)))
        append_to_long_path(head, c);
    else
        *path_at(head, head->at.path_length++) = c;
}

__noinline int append_to_literal_path(struct parsed_head* head, __u32 c) {
    if (!head || (head->at.flags & PARSED_LITERAL_CUT))
        return 0;
    struct head_progress* at = &head->at;
    if (c != '/' && at->literal_length > WEIR_MAX_PATH &&
        at->literal_length - at->literal_segment_start > at->longest_run)
        return 0;
    *paths_at(head, PATH_SPAN + at->literal_length++) = c;
    if (c == '/')
        at->literal_segment_start = at->literal_length;
    if (at->literal_length >= PATH_ROOM)
        at->flags |= PARSED_LITERAL_CUT;
    return 0;
}

/* IIS decodes "%u0061" as a letter. */
static __always_inline bool continues_wide_escape(const struct parsed_head* head, __u8 c) {
    return c == '0' && head->at.path_length > 2 &&
           *path_at(head, head->at.path_length - 2) == '%' &&
           lower(*path_at(head, head->at.path_length - 1)) == 'u';
}

/* Takes a decoded byte: an escaped slash or dot counts as a plain one, as in nginx. */
static __always_inline void add_to_path(struct parsed_head* head, __u8 c, bool is_escaped) {
    struct head_progress* at = &head->at;
    if (c == ';')
        at->flags |= PARSED_PARAMETER | (in_dot_segment(head) ? PARSED_DOT_SEGMENT : 0);
    if (c == '/' && is_escaped)
        at->flags |= PARSED_ESCAPED_SLASH;
    if ((c == '/' && is_escaped) || c == ';' || c == '\\')
        begin_literal_path(head);
    /* Some servers end the path at a NUL, and some go on. */
    if (!c || continues_wide_escape(head, c))
        at->flags |= PARSED_PATH_UNCLEAR;
    if (!c)
        return;
    if (c != '/' || !end_segment(head))
        append_to_path(head, c);
    if (c == '/')
        at->segment_start = at->path_length;
    if (c == '/' || c == '\\')
        at->run_start = at->path_length;
    if (unlikely(at->flags & PARSED_HAS_LITERAL))
        append_to_literal_path(head, c == '/' && is_escaped ? ESCAPED_SLASH : c);
}

static __always_inline void end_path(struct parsed_head* head) {
    end_segment(head);
    /* Tomcat takes parameters out before it resolves dot segments, and so ends up elsewhere. */
    const __u32 divides_servers = PARSED_DOT_SEGMENT | PARSED_PARAMETER;
    if ((head->at.flags & divides_servers) == divides_servers)
        head->at.flags |= PARSED_PATH_UNCLEAR;
}

/* Whether another site's page made the browser ask, and the visitor did not go there. */
static __always_inline bool is_cross_site(const struct parsed_head* head) {
    const __u32 flags = head->at.flags;
    return (flags & PARSED_CROSS_SITE) &&
           (flags & (PARSED_NAVIGATION | PARSED_EMBEDDED)) != PARSED_NAVIGATION;
}

/* Leaves out case and the port. */
static __always_inline void add_to_host(struct parsed_head* head, __u8 c) {
    struct head_progress* at = &head->at;
    if (is_blank(c) || (at->flags & PARSED_HOST_ENDED))
        return;
    if (c == ']' || (c == ':' && !(at->host_length && head->host[0] == '[')))
        at->flags |= PARSED_HOST_ENDED;
    if (c == ':' && (at->flags & PARSED_HOST_ENDED))
        return;
    if (at->host_length == WEIR_MAX_HOST)
        at->flags |= PARSED_HOST_UNCLEAR;
    else
        *host_at(head, at->host_length++) = lower(c);
}

static __always_inline void end_host(struct parsed_head* head) {
    if (head->at.host_length && *host_at(head, head->at.host_length - 1) == '.')
        head->at.host_length--;
}

static __always_inline __u32 field_index(const struct parsed_head* head) {
    __u64 index = head->at.field - 1;
    barrier_var(index);
    return index % WEIR_MAX_FIELDS;
}

/* Looks up a name by its hash, begins its value if a key has it, and returns its role. */
__noinline int begin_value(struct parsed_head* head, const struct weir_head_rules* rules,
                           __u64 hash) {
    if (!head || !rules)
        return WEIR_ROLE_NONE;
    const struct weir_name* name = &rules->names[weir_name_slot(hash)];
    head->at.field = 0;
    if (name->hash != hash)
        return WEIR_ROLE_NONE;
    head->at.field = name->field;
    head->at.flags &= ~PARSED_BLANK_DUE;
    weir_digest_start(&head->value, rules->digest_key[0],
                      rules->digest_key[1] ^ rules->salts[field_index(head)]);
    return (int)name->role;
}

static __always_inline void add_to_value(struct parsed_head* head, __u8 c) {
    if (head->value.bytes < WEIR_MAX_VALUE)
        weir_digest_byte(&head->value, c);
    else
        head->at.ambiguous |= 1U << field_index(head);
}

/* The first value stands. Servers differ on which they take, so a different one is noted. */
__noinline int end_value(struct parsed_head* head) {
    if (!head || !head->at.field)
        return 0;
    const __u32 index = field_index(head);
    head->at.field = 0;
    if (!head->value.bytes) {
        head->at.ambiguous |= 1U << index;
        return 0;
    }
    const __u64 digest = weir_digest_end(&head->value);
    if (!(head->at.seen >> index & 1))
        head->values[index] = digest;
    else if (head->values[index] != digest)
        head->at.ambiguous |= 1U << index;
    head->at.seen |= 1U << index;
    return 0;
}
