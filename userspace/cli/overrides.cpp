// ban, allow and clear: three faces of one table.
#include <algorithm>

#include <fmt/format.h>

#include "cli/commands.h"
#include "fleet/orders.h"

namespace weir {
namespace {

void set_override(const Arguments& arguments, bool is_ban) {
    const Override wanted{parse_network(arguments.subject), is_ban,
                          parse_duration(arguments.duration, longest_override)};
    const Pins pins(arguments.directories.pins, Pins::Access::change);
    const Running running = pins.running();
    const Policy& policy = running.manifest.config.policy;
    if (const auto ssh = apply_options(arguments).protect; ssh && is_ban)
        refuse_lock_out(*ssh, policy, read_overrides(running.engine), wanted);
    write_overrides(running.engine, {wanted});
    if (is_ban && any_contains(policy.allow, wanted.network))
        print_cautions(
            {fmt::format("{} is in `allow`, which no ban overrides", to_string(wanted.network))});
    print_result(fmt::format("{} {} for {}.\n", is_ban ? "Banned" : "Allowed",
                             to_string(wanted.network), format_duration(wanted.left)));
    share_override(running, wanted);
}

} // namespace

void ban_command(const Arguments& arguments) { set_override(arguments, true); }
void allow_command(const Arguments& arguments) { set_override(arguments, false); }

void clear_command(const Arguments& arguments) {
    const Network network = parse_network(arguments.subject);
    const Pins pins(arguments.directories.pins, Pins::Access::change);
    const Running running = pins.running();
    const std::vector<Override> before = read_overrides(running.engine);
    const bool had_one = std::ranges::find(before, network, &Override::network) != before.end();
    write_overrides(running.engine, {{network}});
    print_result(fmt::format("{} {}.\n{}",
                             had_one ? "Cleared" : "There was no ban or pass for exactly",
                             to_string(network), remaining_ban(running, network)));
    share_override(running, {network});
}

} // namespace weir
