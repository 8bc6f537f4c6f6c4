#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "cli/commands.h"

namespace weir {

void run_command(const Arguments& arguments) {
    spdlog::set_default_logger(spdlog::stderr_logger_mt("weir"));
    spdlog::set_pattern("weir: %l: %v");
    run_service(arguments.directories, [&] { return read_wanted(arguments); },
                {.replace = arguments.replace});
}

} // namespace weir
