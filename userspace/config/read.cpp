#include "config/read.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <fmt/format.h>
#include <set>

#include "config/errors.h"
#include "config/network_list.h"
#include "config/path_pattern.h"
#include "config/read_request.h"
#include "config/read_rule.h"
#include "config/read_service.h"
#include "config/table_reader.h"
#include "config/text.h"
#include "config/to_toml.h"
#include "config/toml_file.h"

namespace weir {
namespace {

void check_totals(const TableReader& reader, const Policy& policy) {
    std::size_t patterns = 0;
    std::size_t port_ranges = 2 * policy.reported_ports.size(); // TCP and UDP.
    for (const Rule& rule : policy.rules) {

        port_ranges += rule.ports.size();
        patterns +=
            rule.methods.size() + rule.hosts.size() + rule.paths.size() + rule.except_paths.size();
    }
    if (patterns > limits::patterns)
        reader.fail(
            "rule",
            fmt::format(
                "the rules name {} methods, hosts and paths, and the limit is {}; use wildcards",
                patterns, limits::patterns));
    if (policy.fields().size() > limits::fields)
        reader.fail("rule", fmt::format("the keys name {} different headers, cookies and "
                                        "arguments, and the limit is {}; use fewer",
                                        policy.fields().size(), limits::fields));
    if (port_ranges > limits::port_ranges)
        reader.fail(
            "rule",
            fmt::format("the rules name {} ports and ranges, and the limit is {}; use ranges",
                        port_ranges, limits::port_ranges));
}

void check_special_rules(const TableReader& reader, const Policy& policy) {
    std::set<std::uint32_t> shapes{0};
    std::size_t with_responses = 0;
    const auto counts_open_on = [&](std::uint16_t port) {
        return static_cast<std::size_t>(std::ranges::count_if(policy.rules, [&](const Rule& rule) {
            return rule.count == Count::open_connections && rule.covers(Protocol::tcp, port);
        }));
    };
    for (const Rule& rule : policy.rules) {
        with_responses += rule.responses.empty() ? 0U : 1U;
        for (const auto* paths : {&rule.paths, &rule.except_paths})
            for (const std::string& path : *paths)
                shapes.insert(parse_path_pattern(path).shape());
        for (const PortRange range : rule.ports)
            if (rule.count == Count::open_connections &&
                counts_open_on(range.first) > limits::open_rules)
                reader.fail("rule", fmt::format("{} rules count open connections on port {}, and "
                                                "the limit is {}; merge some",
                                                counts_open_on(range.first), range.first,
                                                limits::open_rules));
    }
    if (with_responses > limits::response_rules)
        reader.fail("rule",
                    fmt::format("{} rules have `responses`, and the limit is {}; merge some",
                                with_responses, limits::response_rules));
    if (shapes.size() - 1 > limits::path_shapes)
        reader.fail("rule", fmt::format("the paths have * for {} different sets of segments, and "
                                        "the limit is {}; end some in /*",
                                        shapes.size() - 1, limits::path_shapes));
}

void read_lists(const TableReader& reader, Config& config, NetworkLists& lists) {
    std::vector<std::string> named;
    reader.read_condition("interfaces", named, [&](const toml::node& node) {
        std::string name = as_interface(node);
        if (std::ranges::find(named, name) != named.end())
            throw UsageError(fmt::format("{} is named twice; remove one", name));
        if (std::ranges::find(config.interfaces, name) == config.interfaces.end())
            config.interfaces.push_back(name);
        if (config.interfaces.size() > limits::interfaces)
            throw UsageError(
                fmt::format("the limit is {} interfaces; name fewer", limits::interfaces));
        return name;
    });
    lists.read(reader, "allow", config.policy.allow, IfEmpty::refuses_clients);
    lists.read(reader, "deny", config.policy.deny, IfEmpty::denies_nobody);
    lists.read(reader, "trusted_proxies", config.policy.trusted_proxies, IfEmpty::refuses_clients);
    reader.read_list("reported_ports", config.policy.reported_ports, as_ports);
}

void read_rules(const TableReader& reader, Config& config, NetworkLists& lists) {
    const auto rules = reader.tables("rule");
    if (const std::size_t total = config.policy.rules.size() + rules.size(); total > limits::rules)
        reader.fail("rule", fmt::format("there are {} rules, and the limit is {}; merge some",
                                        total, limits::rules));
    for (const toml::table* rule : rules)
        config.policy.rules.push_back(read_rule(*rule, config, lists));
}

TableReader top_level_of(const toml::table& table) {
    return {table,
            {"interfaces", "xdp_mode", "allow", "deny", "trusted_proxies", "client_header",
             "reported_ports", "capacity", "include", "rule", "responder", "forward_auth",
             "metrics", "fleet"}};
}

Config read_table(const toml::table& table, Purpose purpose) {
    const TableReader main = top_level_of(table);
    const std::vector<toml::table> included = read_included_files(main);
    std::vector<TableReader> files{main};
    for (const toml::table& each : included) {
        const TableReader& file = files.emplace_back(top_level_of(each));
        for (const char* key : {"xdp_mode", "client_header", "capacity", "include", "responder",
                                "forward_auth", "metrics", "fleet"})
            if (file.has(key))
                file.fail(
                    key, "an included file holds only rules and lists; move this to the main file");
    }
    Config config;
    NetworkLists lists;
    for (const TableReader& file : files)
        read_lists(file, config, lists);
    if (purpose == Purpose::attach && config.interfaces.empty())
        main.require("interfaces", "[\"eth0\"], before the first table");
    main.read("xdp_mode", config.xdp_mode, as_enum<XdpMode>);
    main.read("capacity", config.capacity, between<std::uint32_t>(1, limits::capacity));
    main.read("client_header", config.policy.client_header, as_client_header);
    for (const TableReader& file : files)
        read_rules(file, config, lists);
    config.blank_files.names = lists.blank_files();
    check_totals(main, config.policy);
    check_special_rules(main, config.policy);
    read_service_tables(main, config, purpose);
    return config;
}

void set_flag(toml::table& table, const std::string& key, const std::vector<std::string>& values) {
    if (values.size() == 1) {
        table.insert_or_assign(key, values.front());
        return;
    }
    toml::array list;
    list.insert(list.cend(), values.begin(), values.end());
    table.insert_or_assign(key, std::move(list));
}

/// What is stored holds its lists itself. Whoever can write to Redis must not have files read.
void refuse_files(const toml::table& table, const std::string& source) {
    for (const auto& [key, value] : table) {
        const toml::array* list = value.as_array();
        for (std::size_t index = 0; index < (list != nullptr ? list->size() : 1); index++) {
            const toml::node& each = list != nullptr ? (*list)[index] : value;
            if (each.is_table())
                refuse_files(*each.as_table(), source);
            else if (key == "include" ||
                     (key != "name" &&
                      each.value_or(std::string_view()).starts_with(list_file_prefix)))
                throw UsageError(
                    fmt::format("{} names a file in {}, which only a configuration may", source,
                                quote(key.str())));
        }
    }
}

void escape_paths(toml::array* paths) {
    for (std::size_t index = 0; paths != nullptr && index < paths->size(); index++)
        if (auto* path = (*paths)[index].as_string())
            path->get() = escape_foreign_syntax(path->get());
}

} // namespace

Config parse_config(std::string_view text, const std::string& source, Purpose purpose) {
    return read_table(parse_toml(text, source), purpose);
}

Config parse_stored_config(std::string_view text, const std::string& source, Purpose purpose) {
    toml::table table = parse_toml(text, source);
    refuse_files(table, source);
    for (std::size_t index = 0; table["rule"][index]; index++)
        for (const char* key : {"paths", "except_paths"})
            escape_paths(table["rule"][index][key].as_array());
    return read_table(table, purpose);
}

Config read_config(const std::filesystem::path& file, Purpose purpose) {
    return parse_config(read_file(file, limits::file_mebibytes), file, purpose);
}

Config config_from_flags(const RuleFlags& flags, Purpose purpose) {
    toml::table top;
    toml::table rule{{"name", "default"}};
    for (const auto& [key, values] : flags)
        set_flag(key == "interfaces" || key == "allow" || key == "deny" ||
                         key == "reported_ports" || key == "xdp_mode"
                     ? top
                     : rule,
                 key, values);
    top.insert("rule", toml::array{std::move(rule)});
    return read_table(top, purpose);
}

Rule change_rule(const Rule& rule, const RuleFlags& flags) {
    toml::table table = to_toml(rule);
    for (const auto& [key, values] : flags)
        set_flag(table, key, values);
    Config around;
    around.policy.reported_ports = rule.ports; // What it may read there is settled.
    NetworkLists lists;
    return read_rule(table, around, lists);
}

} // namespace weir
