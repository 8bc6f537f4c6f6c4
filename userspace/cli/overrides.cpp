// ban, allow and clear: three faces of one table.

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "cli/commands.h"
#include "config/errors.h"
#include "config/network_list.h"
#include "config/text.h"
#include "datapath/engine/control.h"
#include "datapath/lifecycle/lock_out.h"
#include "datapath/lifecycle/own_addresses.h"
#include "datapath/tables/ledger.h"
#include "datapath/tables/source_view.h"
#include "fleet/commands.h"
#include "report/cautions.h"
#include "report/json.h"
#include "report/results.h"

namespace weir {
namespace {

bool names_networks(const Arguments& arguments) {
    return !arguments.subjects.empty() || !arguments.list_files.empty();
}

Order read_order(const Arguments& arguments, OverrideKind kind) {
    Order order{.kind = kind,
                .lasts =
                    kind == OverrideKind::clear ? Duration() : parse_lifetime(arguments.duration)};
    if (arguments.owner.size() > limits::owner_bytes || has_control_character(arguments.owner))
        throw UsageError(
            fmt::format("--by: {} will not do; use up to {} bytes, and no control characters",
                        quote(arguments.owner), limits::owner_bytes));
    if (!arguments.owner.empty())
        order.owner = arguments.owner;
    if (!names_networks(arguments) && !(kind == OverrideKind::clear && order.owner))
        throw UsageError("name an address or a network, or a list of them with --file");
    for (const std::string& text : arguments.subjects)
        order.networks.push_back(parse_network(text));
    for (const std::string& file : arguments.list_files) {
        const auto listed = parse_network_list(read_input(file, limits::file_mebibytes),
                                               file == "-" ? "standard input" : file);
        order.networks.insert(order.networks.end(), listed.begin(), listed.end());
    }
    std::ranges::sort(order.networks);
    order.networks.erase(std::unique(order.networks.begin(), order.networks.end()),
                         order.networks.end());
    return order;
}

void protect_ssh(const Arguments& arguments, const Running& running, const Order& order) {
    const auto ssh = apply_options(arguments).protect;
    for (const Network& network : order.networks)
        if (ssh && network.contains(ssh->client))
            refuse_lock_out(*ssh, running.manifest.config.policy,
                            deciding_override(running.engine, ssh->client), network);
}

void caution_idle_bans(const Running& running, const Order& order) {
    constexpr std::size_t most_looked_at = 20;
    const Duration now = kernel_time(running.engine);
    for (const Network& own : own_addresses_in(running.manifest.config, order.networks))
        print_cautions({caution_own_network("this ban", own)});
    for (const Network& network :
         std::span(order.networks).first(std::min(order.networks.size(), most_looked_at))) {
        if (running.manifest.config.policy.exempts(network))
            print_cautions({caution_ban_has_no_effect(network)});
        else if (const auto held = overrides_of(running.engine, network, now);
                 !held.empty() && !held.front().is_ban)
            print_cautions({caution_ban_waits(held.front())});
    }
}

std::optional<std::string> rule_refusing(const Running& running, const Network& network,
                                         const Directories& directories) {
    const SourceView view =
        view_source(running.engine, running.manifest, network, directories.state);
    const RuleView* refusing = view.refusing_rule();
    return refusing != nullptr ? std::optional(refusing->rule.name) : std::nullopt;
}

struct DoneHere {
    Running running;
    Duration ended_early{};
    std::optional<std::string> store_error;
};

// The lock ends with this function, so that a Redis that hangs holds up no other command.
DoneHere carry_out_here(const Arguments& arguments, Order& order) {
    const Pins pins(arguments.directories.pins, Pins::Access::change);
    Running running = pins.running();
    const Policy& policy = running.manifest.config.policy;
    Ledger ledger(running.engine, policy, arguments.directories.state);
    if (!names_networks(arguments))
        order.networks = ledger.networks_of(arguments.owner);
    if (order.kind == OverrideKind::ban)
        protect_ssh(arguments, running, order);
    const Ledger::Carried carried = ledger.carry_out(order);
    if (order.kind == OverrideKind::ban)
        caution_idle_bans(running, order);
    OrderResult result{order, carried.ended, !ledger.error()};
    if (order.kind == OverrideKind::clear && order.networks.size() == 1)
        result.ban = ban_in_force(running.engine, policy, order.networks.front());
    if (!order.owner && order.kind == OverrideKind::clear && order.networks.size() == 1)
        result.refusing_rule =
            rule_refusing(running, order.networks.front(), arguments.directories);
    print_result(arguments.json ? to_json(result) : to_text(result));
    return {std::move(running), carried.longest_ended, ledger.error()};
}

void give_order(const Arguments& arguments, OverrideKind kind) {
    Order order = read_order(arguments, kind);
    const DoneHere done = carry_out_here(arguments, order);
    share_order(done.running, arguments.directories.state, order, done.ended_early);
    if (done.store_error)
        throw std::runtime_error(fmt::format(
            "that holds only until weir stops, so give it again later: {}", *done.store_error));
}

} // namespace

void ban_command(const Arguments& arguments) { give_order(arguments, OverrideKind::ban); }

void allow_command(const Arguments& arguments) { give_order(arguments, OverrideKind::allow); }

void clear_command(const Arguments& arguments) { give_order(arguments, OverrideKind::clear); }

} // namespace weir
