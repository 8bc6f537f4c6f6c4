/*
 * Matches a path, as nginx resolves it and by its route. A route is what is left of a path when all
 * that common frameworks ignore is gone: case, parameters, empty segments, "index.php", and slashes
 * and blanks at its end. config/path_pattern.cpp makes the same of each pattern.
 *
 * A segment that a pattern has `*` for is hashed as one zero byte. So a path is scanned once for
 * each shape: each set of places at which some pattern has them.
 */
#pragma once

#include "base/compiler.h"
#include "base/kernel.h"
#include "base/rule_mask.h"
#include "http/parsed_head.h"
#include "http/text.h"
#include "policy/evaluator.h"
#include "policy/patterns.h"
#include "weir/digest.h"
#include "weir/layout.h"
#include "weir/requests.h"
#include "weir/ruleset.h"

enum path_view {
    VIEW_RESOLVED,
    VIEW_ROUTE,
    VIEW_AFTER_SCRIPT, /* Symfony and Laravel take "/any/index.php/login" for "/login". */
    VIEW_LITERAL,
};

struct path_loop {
    struct evaluator* evaluator;
    const struct weir_ruleset* ruleset;
    const struct parsed_head* head;
};

static __always_inline __u32 kinds_of_length(const struct weir_ruleset* ruleset, __u64 length) {
    barrier_var(length);
    return ruleset->head.path_patterns[length % (2 * WEIR_MAX_PATH)];
}

static __always_inline void find_path_patterns(struct evaluator* evaluator,
                                               const struct weir_ruleset* ruleset,
                                               const bool is_exact, __u64 hash, __u32 length) {
    const __u32 kinds = kinds_of_length(ruleset, length);
    if (likely(!kinds))
        return;
    const __u32 wanted = evaluator->scan.is_route
                             ? (is_exact ? WEIR_ROUTE_EXACT : WEIR_ROUTE_PREFIX)
                             : (is_exact ? WEIR_EXACT : WEIR_PREFIX);
    const __u32 except = is_exact ? WEIR_EXCEPT_EXACT : WEIR_EXCEPT_PREFIX;
    if (kinds & wanted)
        find_pattern(ruleset, WEIR_OF_PATH | wanted, hash, &evaluator->hits.matched);
    if ((kinds & except) && !evaluator->scan.is_route)
        find_pattern(ruleset, WEIR_OF_PATH | except, hash, &evaluator->hits.excepted);
}

static __always_inline bool is_index_php(const struct path_scan* scan, const __u8* text,
                                         __u32 position) {
    const __u32 length = sizeof("index.php") - 1;
    return position + length <= scan->end && spells_index_php(text) &&
           (position + length == scan->end || text[length] == '/' || text[length] == ';');
}

#define NOT_HASHED (-1)

/* Returns what is to be hashed for this byte of the path. */
static __always_inline int take_path_byte(struct path_scan* scan, const __u8* text,
                                          __u32 position) {
    /* Node.js reads a backslash as a slash. */
    const bool is_literal = position >= PATH_SPAN;
    const __u8 c = !scan->is_route ? *text : *text == '\\' && !is_literal ? '/' : lower(*text);
    if (c == '/') {
        const bool is_repeated = scan->is_after_slash;
        scan->is_after_slash = true;
        scan->skips_segment = false;
        return is_repeated ? NOT_HASHED : '/';
    }
    const bool may_be_any = is_literal && scan->is_after_slash && (scan->shape & 1);
    if (scan->is_route && !may_be_any &&
        (c == ';' || (scan->is_after_slash && is_index_php(scan, text, position))))
        scan->skips_segment = true;
    if (scan->skips_segment)
        return NOT_HASHED;
    if (!scan->is_after_slash)
        return c;
    scan->is_after_slash = false;
    scan->formatted = (struct weir_mask){};
    scan->skips_segment = scan->shape & 1;
    scan->shape >>= 1;
    return scan->skips_segment ? 0 : c;
}

static __always_inline bool may_still_match(const struct path_scan* scan) {
    return scan->whole_length <= scan->longest || has_rules(&scan->formatted);
}

static long scan_path_byte(__u32 index, const struct path_loop* loop) {
    struct path_scan* scan = &loop->evaluator->scan;
    const __u32 position = scan->start + index;
    const int c = take_path_byte(scan, paths_at(loop->head, position), position);
    if (c == NOT_HASHED)
        return LOOP_CONTINUE;
    if (c == '.' && scan->is_route &&
        (kinds_of_length(loop->ruleset, scan->length) & WEIR_ROUTE_EXACT))
        find_pattern(loop->ruleset, WEIR_OF_PATH | WEIR_ROUTE_EXACT, scan->hash, &scan->formatted);
    scan->hash = weir_roll(scan->hash, c);
    scan->length++;
    if (!scan->is_route || !c || (c > ' ' && c != '/')) {
        scan->whole_hash = scan->hash;
        scan->whole_length = scan->length;
        scan->last_bytes = scan->last_bytes << 8 | c;
    }
    find_path_patterns(loop->evaluator, loop->ruleset, false, scan->hash, scan->length);
    return loop_result(may_still_match(scan) ? LOOP_CONTINUE : LOOP_BREAK);
}

/*
 * Rails and older Spring run the handler of "/login" for "/login.any". But what a browser fetches
 * under such a name is a file, unless the suffix is a format of data or pages.
 */
static __always_inline bool may_name_format(const struct path_scan* scan,
                                            const struct weir_ruleset* ruleset,
                                            const struct parsed_head* head) {
    const __u64* reading = ruleset->head.reading_methods;
    const __u64 five = scan->last_bytes << 24 >> 24;
    return (head->at.method != reading[0] && head->at.method != reading[1]) ||
           five == 0x2e6a736f6e /* ".json" */ || five == 0x2e68746d6c /* ".html" */ ||
           (__u32)five == 0x2e786d6c /* ".xml" */;
}

/* Adds to the evaluator's hits. It leaves its hash there, unless no pattern is that long. */
__noinline int scan_path(struct evaluator* evaluator, const struct weir_ruleset* ruleset,
                         const struct parsed_head* head, enum path_view view, __u32 shape) {
    if (!evaluator || !ruleset || !head)
        return 0;
    struct path_scan* scan = &evaluator->scan;
    const __u64 seed = weir_text_seed(ruleset->head.digest_key[0]);
    const bool needs_hash = view == VIEW_RESOLVED && !shape &&
                            any_of(&evaluator->rounds.pending, &ruleset->keyed_by_path);
    *scan = (struct path_scan){.hash = seed,
                               .whole_hash = seed,
                               .longest = needs_hash ? WEIR_MAX_PATH : ruleset->head.longest_path,
                               .start = view == VIEW_LITERAL        ? PATH_SPAN
                                        : view == VIEW_AFTER_SCRIPT ? head->at.script_end
                                                                    : 0,
                               .end = view == VIEW_LITERAL ? PATH_SPAN + head->at.literal_length
                                                           : known_path_length(&head->at),
                               .shape = shape,
                               .is_route = view != VIEW_RESOLVED};
    const bool is_cut =
        head->at.flags & (view == VIEW_LITERAL ? PARSED_LITERAL_CUT : PARSED_PATH_CUT);
    /* A target like "*" has no path. Nor has a script that ends the path anything after it. */
    if (!is_cut && scan->start + (view == VIEW_AFTER_SCRIPT) >= scan->end)
        return 0;
    struct path_loop loop = {evaluator, ruleset, head};
    bpf_loop(scan->end - min_u64(scan->start, scan->end), scan_path_byte, &loop, 0);
    if (unlikely(is_cut) && may_still_match(scan)) {
        evaluator->hits.matched = ruleset->with_paths;
        return 0;
    }
    find_path_patterns(evaluator, ruleset, true, scan->whole_hash, scan->whole_length);
    if (unlikely(has_rules(&scan->formatted)) && may_name_format(scan, ruleset, head))
        unite(&evaluator->hits.matched, &scan->formatted);
    return 0;
}

static __always_inline void scan_shapes(struct evaluator* evaluator,
                                        const struct weir_ruleset* ruleset,
                                        const struct parsed_head* head, enum path_view view) {
    for (__u32 index = 0; index < WEIR_PATH_SHAPES && index < ruleset->head.shape_count; index++)
        scan_path(evaluator, ruleset, head, view, ruleset->head.shapes[index]);
}

/* Fills in the evaluator's hits, and its request's hashes. The shape without any `*` comes last. */
static __always_inline void match_path(struct evaluator* evaluator,
                                       const struct weir_ruleset* ruleset,
                                       const struct parsed_head* head) {
    struct head_hashes* hashes = &evaluator->request.hashes;
    evaluator->hits = (struct pattern_hits){};
    if (any_of(&evaluator->rounds.pending, &ruleset->matching_strictly)) {
        scan_shapes(evaluator, ruleset, head, VIEW_RESOLVED);
        hashes->path = evaluator->scan.hash + (is_long_path(&head->at) ? head->at.path_tail : 0);
    }
    /* Most frameworks take "/search/..%2fstatic%2fa" for a search. */
    const __u32 steps_out = PARSED_DOT_SEGMENT | PARSED_ESCAPED_SLASH;
    if ((head->at.flags & steps_out) == steps_out)
        evaluator->hits.excepted = (struct weir_mask){};
    hashes->respelled = ruleset->with_paths;
    subtract(&hashes->respelled, &evaluator->hits.matched);
    if (!any_of(&evaluator->rounds.pending, &hashes->respelled))
        return;
    scan_shapes(evaluator, ruleset, head, VIEW_ROUTE);
    if (unlikely(head->at.script_end))
        scan_shapes(evaluator, ruleset, head, VIEW_AFTER_SCRIPT);
    if (unlikely(head->at.flags & PARSED_HAS_LITERAL))
        scan_shapes(evaluator, ruleset, head, VIEW_LITERAL);
}
