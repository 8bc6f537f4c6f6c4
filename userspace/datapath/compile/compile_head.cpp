#include "datapath/compile/compile_head.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "config/network.h"
#include "config/path_pattern.h"
#include "config/text.h"
#include "datapath/compile/rule_set.h"
#include "weir/digest.h"
#include "weir/requests.h"
#include "weir/ruleset.h"

namespace weir {
namespace {

using Kind = KeyPart::Kind;

static_assert(limits::fields == WEIR_MAX_FIELDS && limits::path_bytes == WEIR_MAX_PATH &&
              limits::host_bytes <= WEIR_MAX_HOST && 2 * limits::path_shapes < WEIR_PATH_SHAPES);

std::uint64_t roll(std::uint64_t hash, std::string_view text) {
    for (const char c : text)
        hash = weir_roll(hash, static_cast<std::uint8_t>(c));
    return hash;
}

std::uint64_t sip(std::string_view text, std::uint64_t k0, std::uint64_t k1) {
    weir_digest digest{};
    weir_digest_start(&digest, k0, k1);
    for (const char c : text)
        weir_digest_byte(&digest, static_cast<std::uint8_t>(c));
    return weir_digest_end(&digest);
}

std::uint64_t text_hash(std::string text, weir_subject subject, const DigestKey& key) {
    if (subject == WEIR_OF_HOST)
        std::ranges::reverse(text);
    return roll(weir_text_seed(key[0]), subject == WEIR_OF_PATH ? text : lower_case(text));
}

std::string with_blanks_collapsed(std::string_view value) {
    std::istringstream words{std::string(value)};
    std::string text;
    for (std::string word; words >> word;)
        text += (text.empty() ? "" : " ") + word;
    return text;
}

using Patterns = std::map<std::pair<std::uint32_t, std::uint64_t>, RuleSet>;

/// Whether every path that meets the pattern has a route that meets one of its routes.
bool is_covered_by_routes(const std::string& typed) {
    const PathPattern pattern = parse_path_pattern(typed);
    return pattern.shape() == 0 && !routes_of(pattern).empty() &&
           !names_front_controller(pattern) && pattern.text.back() > ' ' &&
           (!pattern.is_prefix || pattern.text.ends_with('/'));
}

void compile_patterns(const Policy& policy, const DigestKey& key, CompiledRules& compiled) {
    weir_head_rules& head = compiled.ruleset->head;
    Patterns patterns;
    std::set<std::uint32_t, std::greater<>> shapes{0};
    for (std::size_t index = 0; index < policy.rules.size(); index++) {
        const auto add = [&](weir_subject subject, std::uint8_t kind, const std::string& text) {
            patterns[{subject | kind, text_hash(text, subject, key)}].set(index);
            if (subject != WEIR_OF_METHOD)
                (subject == WEIR_OF_HOST ? head.host_patterns : head.path_patterns)[text.size()] |=
                    kind;
        };
        const auto add_path = [&](const PathPattern& path, weir_pattern exact,
                                  weir_pattern prefix) {
            add(WEIR_OF_PATH, path.is_prefix ? prefix : exact, path.text);
            shapes.insert(path.shape());
            head.longest_path =
                std::max(head.longest_path, static_cast<std::uint32_t>(path.text.size()));
        };
        const Rule& rule = policy.rules[index];
        for (const std::string& method : rule.methods) {
            add(WEIR_OF_METHOD, WEIR_EXACT, method);
            if (method == "GET")
                add(WEIR_OF_METHOD, WEIR_EXACT, "HEAD");
        }
        for (const std::string& host : rule.hosts)
            add(WEIR_OF_HOST, host.starts_with('*') ? WEIR_PREFIX : WEIR_EXACT,
                host.substr(host.starts_with('*') ? 1 : 0));
        for (const std::string& typed : rule.paths) {
            const PathPattern path = parse_path_pattern(typed);
            add_path(path, WEIR_EXACT, WEIR_PREFIX);
            for (const PathPattern& route : routes_of(path))
                add_path(route, WEIR_ROUTE_EXACT, WEIR_ROUTE_PREFIX);
            if (names_front_controller(path))
                add_path({path.text + '/', true}, WEIR_EXACT, WEIR_PREFIX);
        }
        for (const std::string& path : rule.except_paths)
            add_path(parse_path_pattern(path), WEIR_EXCEPT_EXACT, WEIR_EXCEPT_PREFIX);
    }
    head.shape_count = static_cast<std::uint32_t>(shapes.size());
    std::copy_n(shapes.begin(), std::min<std::size_t>(shapes.size(), WEIR_PATH_SHAPES),
                head.shapes);
    head.reading_methods[0] = text_hash("GET", WEIR_OF_METHOD, key);
    head.reading_methods[1] = text_hash("HEAD", WEIR_OF_METHOD, key);
    for (const auto& [pattern, rules] : patterns)
        compiled.networks.emplace_back(
            weir_network_key{WEIR_SPACE_BITS + 64, pattern.first, {{pattern.second, 0}}},
            weir_network{to_mask(rules), 0});
}

bool reads_host(const Rule& rule) { return !rule.hosts.empty() || rule.has_in_key(Kind::host); }

bool bans_for_requests(const Rule& rule) { return rule.ban && rule.count == Count::requests; }

std::map<KeyPart, weir_name> wanted_names(const Policy& policy) {
    std::map<KeyPart, weir_name> names;
    std::uint32_t fields = 0;
    for (const KeyPart& field : policy.fields()) {
        names[field].field = ++fields;
        if (field.kind == Kind::cookie)
            names[{Kind::header, "cookie"}].role = WEIR_ROLE_COOKIE;
    }
    if (std::ranges::any_of(policy.rules, reads_host))
        names[{Kind::header, "host"}].role = WEIR_ROLE_HOST;
    if (!policy.trusted_proxies.empty())
        names[{Kind::header, policy.client_header}].role = WEIR_ROLE_FORWARDED;
    if (std::ranges::any_of(policy.rules, bans_for_requests))
        for (const char* name : {"sec-fetch-site", "sec-fetch-mode", "sec-fetch-dest"})
            names[{Kind::header, name}].role = WEIR_ROLE_FETCH_METADATA;
    return names;
}

bool place_names(const std::map<KeyPart, weir_name>& names, weir_head_rules& head) {
    static_assert(static_cast<int>(Kind::header) + 1 == WEIR_HEADER &&
                  static_cast<int>(Kind::query) + 1 == WEIR_QUERY);
    std::ranges::fill(head.names, weir_name{});
    for (const auto& [part, name] : names) {
        const std::uint64_t hash = roll(
            weir_roll(head.name_seed, static_cast<std::uint8_t>(static_cast<int>(part.kind) + 1)),
            part.name);
        weir_name& slot = head.names[weir_name_slot(hash)];
        if (slot.hash != 0)
            return false;
        slot = {hash, name.role, name.field};
    }
    return true;
}

void compile_names(const Policy& policy, const DigestKey& key, weir_head_rules& head) {
    const auto names = wanted_names(policy);
    std::string listing;
    head.no_third_bytes = ~0U;
    head.reads_forwarded_pairs = policy.client_header == "forwarded" ? 1 : 0;
    for (const auto& [part, name] : names) {
        listing += to_string(part) + ' ' + std::to_string(name.field) + ' ';
        if (name.field != 0)
            head.salts[name.field - 1] = public_digest(to_string(part));
        if (part.kind == Kind::header) {
            head.header_initials |= 1U << (part.name.front() & 31);
            head.no_third_bytes &= part.name.size() < 3 ? 0 : ~(1U << (part.name[2] & 31));
        }
        head.reads_query |= part.kind == Kind::query ? 1U : 0U;
    }
    // The same names give the same seed, so a head that is half read keeps its fields over an
    // apply.
    for (head.name_seed = sip(listing, key[0], key[1]); !place_names(names, head);)
        head.name_seed += 0x9e3779b97f4a7c15;
}

void compile_key(const Rule& rule, const std::vector<KeyPart>& fields, weir_rule& compiled) {
    compiled.key =
        static_cast<std::uint8_t>(flag_if(rule.has_in_key(Kind::ip), WEIR_KEY_HAS_IP) |
                                  flag_if(rule.has_in_key(Kind::host), WEIR_KEY_HAS_HOST) |
                                  flag_if(rule.has_in_key(Kind::path), WEIR_KEY_HAS_PATH) |
                                  flag_if(rule.has_request_key(), WEIR_KEY_HAS_REQUEST));
    for (const KeyPart& part : rule.key)
        if (part.is_field())
            compiled.fields |= 1U << (std::ranges::find(fields, part) - fields.begin());
}

} // namespace

void compile_heads(const Policy& policy, const DigestKey& digest_key, CompiledRules& compiled) {
    weir_ruleset& ruleset = *compiled.ruleset;
    const auto mask = [&](auto test) {
        return to_mask(rules_where(
            policy, [&](const Rule& rule) { return rule.count == Count::requests && test(rule); }));
    };
    ruleset.requests_by_address = mask([](const Rule& rule) { return !rule.reads_head(); });
    ruleset.requests_by_head = mask([](const Rule& rule) { return rule.reads_head(); });
    ruleset.requests_unconditional =
        mask([](const Rule& rule) { return !rule.has_request_conditions(); });
    ruleset.requests_conditional =
        mask([](const Rule& rule) { return rule.has_request_conditions(); });
    ruleset.banning_requests = mask(bans_for_requests);
    ruleset.with_methods = mask([](const Rule& rule) { return !rule.methods.empty(); });
    ruleset.with_hosts = mask([](const Rule& rule) { return !rule.hosts.empty(); });
    ruleset.with_paths = mask([](const Rule& rule) { return !rule.paths.empty(); });
    ruleset.with_responses = mask([](const Rule& rule) { return !rule.responses.empty(); });
    ruleset.keyed_by_path = mask([](const Rule& rule) { return rule.has_in_key(Kind::path); });
    ruleset.matching_strictly = mask([](const Rule& rule) {
        return rule.has_in_key(Kind::path) || !rule.except_paths.empty() ||
               !std::ranges::all_of(rule.paths, is_covered_by_routes);
    });
    ruleset.reading_host = mask(reads_host);
    ruleset.reading_path = mask([](const Rule& rule) {
        return !rule.paths.empty() || !rule.except_paths.empty() || rule.has_in_key(Kind::path);
    });

    std::ranges::copy(digest_key, ruleset.head.digest_key);
    const std::vector<KeyPart> fields = policy.fields();
    for (std::size_t index = 0; index < policy.rules.size(); index++)
        compile_key(policy.rules[index], fields, ruleset.rules[index]);
    compile_names(policy, digest_key, ruleset.head);
    compile_patterns(policy, digest_key, compiled);
}

std::uint64_t digest_of(const KeyPart& part, std::string_view value, const DigestKey& digest_key) {
    if (part.is_field()) {
        const std::string text =
            part.kind == Kind::query ? std::string(value) : with_blanks_collapsed(value);
        return sip(text.substr(0, WEIR_MAX_VALUE), digest_key[0],
                   digest_key[1] ^ public_digest(to_string(part)));
    }
    const weir_subject subject = part.kind == Kind::host ? WEIR_OF_HOST : WEIR_OF_PATH;
    if (subject == WEIR_OF_HOST && value.ends_with('.'))
        value.remove_suffix(1);
    const std::string_view kept = value.substr(0, WEIR_MAX_PATH + 1);
    const std::uint64_t hash =
        text_hash(std::string(kept), subject, digest_key) + roll(0, value.substr(kept.size()));
    return weir_digest_text(digest_key[0], digest_key[1], hash, subject);
}

std::uint64_t public_digest(std::string_view text) { return sip(text, 0, 0); }

} // namespace weir
