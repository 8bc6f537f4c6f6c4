#include "cli/commands.h"
#include "report/for_people.h"
#include "report/json.h"

namespace weir {

void stats_command(const Arguments& arguments) {
    const Running running = Pins(arguments.directories.pins, Pins::Access::read).running();
    const Counts counts = read_counts(running.engine, running.manifest, arguments.top);
    print_result(arguments.json ? to_json(counts) : to_text(counts));
}

} // namespace weir
