#include <fmt/format.h>

#include "cli/commands.h"
#include "datapath/source_view.h"

namespace weir {

void reset_command(const Arguments& arguments) {
    const Network network = parse_network(arguments.subject);
    const Pins pins(arguments.directories.pins, Pins::Access::change);
    const Running running = pins.running();
    const std::size_t keys = reset_source(running.engine, running.manifest, network);
    print_result(fmt::format("Forgot {} {} of {}.\n{}", keys, keys == 1 ? "count" : "counts",
                             to_string(network), remaining_ban(running, network)));
}

} // namespace weir
