#include "cli/commands.h"
#include "report/for_people.h"
#include "report/json.h"

namespace weir {

void apply_command(const Arguments& arguments) {
    const Wanted wanted = read_wanted(arguments);
    const Change change = apply(Pins(arguments.directories.pins, Pins::Access::create),
                                wanted.config, wanted.origin, {.replace = arguments.replace});
    print_cautions(cautions(wanted.config));
    print_result(arguments.json ? to_json(change) : to_text(change, true));
}

} // namespace weir
