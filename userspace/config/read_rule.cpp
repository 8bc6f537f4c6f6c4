#include "config/read_rule.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "config/duration.h"
#include "config/errors.h"
#include "config/network.h"
#include "config/network_list.h"
#include "config/read_request.h"
#include "config/table_reader.h"
#include "config/text.h"

namespace weir {
namespace {

std::string as_name(const toml::node& node) {
    std::string name = as_text(node);
    if (trimmed(name).empty() || name.size() > limits::name_bytes || has_control_character(name))
        throw UsageError(fmt::format("{} will not do; use 1 to {} bytes, and no control characters",
                                     quote(name), limits::name_bytes));
    return name;
}

Duration as_ban_time(const toml::node& node) {
    return node.is_string() ? parse_duration(as_text(node), longest_rule_ban) : as_duration(node);
}

void read_traffic(const TableReader& reader, Rule& rule) {
    reader.read("protocol", rule.protocol, as_enum<Protocol>);
    if (rule.protocol != Protocol::icmp)
        reader.require("ports", "[80]");
    reader.read_list("ports", rule.ports, as_ports);
    if (rule.protocol == Protocol::icmp && !rule.ports.empty())
        reader.fail("ports", "icmp has no ports; remove them");
    if (rule.protocol != Protocol::icmp && rule.ports.empty())
        reader.fail("ports", "the list is empty; name at least one port");

    rule.count = rule.protocol == Protocol::tcp ? Count::requests : Count::packets;
    reader.read("count", rule.count, as_enum<Count>);
    if (rule.protocol != Protocol::tcp &&
        (rule.count == Count::requests || rule.counts_connections()))
        reader.fail("count",
                    fmt::format("only tcp has {}; count packets or bytes", name_of(rule.count)));
}

void refuse_window(const TableReader& reader, const Rule& rule) {
    if (reader.has("window"))
        reader.fail("window",
                    "open connections are counted at once, and not over a time; remove it");
    if (rule.algorithm != Algorithm::fixed)
        reader.fail("algorithm",
                    "open connections are counted at once, and not over a time; remove it");
    if (rule.shared)
        reader.fail("shared", "each gateway counts its own open connections; remove it");
}

void read_threshold(const TableReader& reader, Rule& rule) {
    reader.require("limit", "10");
    if (rule.count != Count::open_connections)
        reader.require("window", "\"1s\"");
    reader.read("limit", rule.limit, between<std::uint64_t>(1, limits::limit));
    reader.read("window", rule.window, as_duration);
    reader.read("algorithm", rule.algorithm, as_enum<Algorithm>);
    reader.read("burst", rule.burst, between<std::uint64_t>(1, limits::limit));
    reader.read("shared", rule.shared, [](const toml::node& node) {
        return node.is_boolean() ? node.value_or(false)
                                 : throw UsageError("write true or false, without quotes");
    });
    if (rule.count == Count::open_connections)
        refuse_window(reader, rule);
    if (rule.shared && rule.algorithm != Algorithm::fixed)
        reader.fail("shared", "only fixed windows can be shared; remove this or `algorithm`");
    if (rule.burst && rule.algorithm != Algorithm::bucket)
        reader.fail("burst", "only a bucket has one; add algorithm = \"bucket\", or remove it");
    if (rule.window * (static_cast<double>(rule.allowance()) / static_cast<double>(rule.limit)) >
        longest_duration)
        reader.fail("burst",
                    "the bucket would take over 30d to fill; lower the burst or raise the limit");
}

void read_refusal(const TableReader& reader, Rule& rule) {
    rule.action = rule.count == Count::requests || rule.count == Count::open_connections
                      ? Action::reject
                      : Action::drop;
    reader.read("action", rule.action, as_enum<Action>);
    if (rule.action == Action::reject && rule.protocol != Protocol::tcp)
        reader.fail("action", "only tcp can be answered; use drop");
    reader.read("status", rule.status, between(0U, 999U));
    if (rule.status != 503 && rule.status != 429)
        reader.fail("status", fmt::format("{} will not do; use 503 or 429", rule.status));
    reader.read("penalty", rule.penalty, as_duration);
}

void read_ban(const TableReader& reader, Rule& rule) {
    if (!reader.has("ban_after") && !reader.has("ban_for"))
        return;
    if (rule.count == Count::packets || rule.count == Count::bytes)
        reader.fail(reader.has("ban_after") ? "ban_after" : "ban_for",
                    "anybody can forge packets, and so get any address banned; count requests or "
                    "connections");
    reader.require("ban_after", "200");
    reader.require("ban_for", "\"10m\"");
    BanTerms& ban = rule.ban.emplace();
    reader.read("ban_after", ban.after, between<std::uint64_t>(1, limits::limit));
    reader.read("ban_for", ban.lasts, as_ban_time);
    if (rule.ipv4_prefix == 0 || rule.ipv6_prefix == 0)
        reader.fail("ban_after", "at a prefix of 0 it would ban everybody; raise the prefix");
}

void read_conditions(const TableReader& reader, Rule& rule,
                     const std::vector<std::string>& interfaces, NetworkLists& lists) {
    reader.read_condition("interfaces", rule.interfaces, [&](const toml::node& node) {
        std::string name = as_interface(node);
        if (!interfaces.empty() && std::ranges::find(interfaces, name) == interfaces.end())
            throw UsageError(fmt::format(
                "weir is not attached to {}; add it to the `interfaces` at the top of the file",
                name));
        return name;
    });
    lists.read(reader, "sources", rule.sources, IfEmpty::matches_nothing);
    lists.read(reader, "destinations", rule.destinations, IfEmpty::matches_nothing);
    lists.read(reader, "except_sources", rule.except_sources, IfEmpty::refuses_clients);
}

} // namespace

PortRange as_ports(const toml::node& node) {
    if (!node.is_string()) {
        const auto port = between<std::uint16_t>(1, 65535)(node);
        return {port, port};
    }
    const std::string_view text = node.as_string()->get();
    const std::size_t dash = text.find('-');
    const auto first = parse_unsigned(trimmed(text.substr(0, dash)));
    const auto last =
        dash == std::string_view::npos ? first : parse_unsigned(trimmed(text.substr(dash + 1)));
    if (!first || !last || *first == 0 || *first > *last || *last > 65535)
        throw UsageError(fmt::format(
            "{} will not do; use a port from 1 to 65535, or a rising range like \"8000-8099\"",
            quote(text)));
    return {static_cast<std::uint16_t>(*first), static_cast<std::uint16_t>(*last)};
}

Rule read_rule(const toml::table& table, const Config& so_far, NetworkLists& lists) {
    const std::vector<Rule>& earlier = so_far.policy.rules;
    const TableReader reader(table, {"name",           "ports",        "limit",   "window",
                                     "protocol",       "count",        "action",  "status",
                                     "algorithm",      "burst",        "penalty", "ipv4_prefix",
                                     "ipv6_prefix",    "interfaces",   "sources", "destinations",
                                     "except_sources", "key",          "methods", "hosts",
                                     "paths",          "except_paths", "shared",  "ban_after",
                                     "ban_for",        "responses"});
    Rule rule;
    reader.require("name", "\"web\"");
    reader.read("name", rule.name, as_name);
    if (std::ranges::find(earlier, rule.name, &Rule::name) != earlier.end())
        reader.fail("name", fmt::format("an earlier rule is named {} too; give each its own name",
                                        quote(rule.name)));
    read_traffic(reader, rule);
    read_threshold(reader, rule);
    read_refusal(reader, rule);
    reader.read("ipv4_prefix", rule.ipv4_prefix, between(0U, address_bits(Family::ipv4)));
    reader.read("ipv6_prefix", rule.ipv6_prefix, between(0U, address_bits(Family::ipv6)));
    read_ban(reader, rule);
    read_conditions(reader, rule, so_far.interfaces, lists);
    read_request_keys(reader, rule, any_contains(so_far.policy.reported_ports, 443));
    return rule;
}

} // namespace weir
