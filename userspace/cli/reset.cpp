#include "datapath/reset.h"

#include <memory>

#include <fmt/format.h>

#include "cli/commands.h"
#include "config/errors.h"
#include "fleet/orders.h"

namespace weir {

void reset_command(const Arguments& arguments) {
    const bool by_address = !arguments.subject.empty();
    if (by_address ? !arguments.rule.empty() || !arguments.keys.empty()
                   : arguments.rule.empty() || arguments.keys.empty())
        throw UsageError("give either an address, or --rule and --key");
    const auto network =
        by_address ? std::optional(parse_network(arguments.subject)) : std::nullopt;
    auto pins = std::make_unique<Pins>(arguments.directories.pins, Pins::Access::change);
    const Running running = pins->running();
    const Manifest& manifest = running.manifest;
    const Selection selection =
        network ? keys_of(manifest, *network)
                : keys_of(running.engine, manifest,
                          find_rule(manifest.config.policy, arguments.rule), arguments.keys);
    std::vector<weir_slot> keys = reset_keys(running.engine, selection);
    print_result(fmt::format("Forgot {} {}.\n{}", keys.size(),
                             keys.size() == 1 ? "count" : "counts",
                             network ? remaining_ban(running, *network) : ""));
    keys.insert(keys.end(), selection.named.begin(), selection.named.end());
    pins.reset(); // So that a Redis that hangs holds up no other command.
    share_reset(running, network, keys);
}

} // namespace weir
