#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/ssh.h"
#include "config/errors.h"
#include "config/read.h"
#include "config/text.h"
#include "datapath/compile/manifest.h"
#include "datapath/lifecycle/apply.h"
#include "datapath/sys/descriptor.h"

namespace weir {

Wanted read_wanted(const Arguments& arguments, Purpose purpose) {
    if (arguments.rule_flags.empty()) {
        const std::filesystem::path file = arguments.file.empty() ? default_file : arguments.file;
        return {read_config(file, purpose), {Origin::Kind::file, std::filesystem::absolute(file)}};
    }
    if (!arguments.file.empty())
        throw UsageError("give either -c FILE or rule flags, not both");
    return {config_from_flags(arguments.rule_flags, purpose), {}};
}

ApplyOptions apply_options(const Arguments& arguments) {
    return {.replace = arguments.replace,
            .protect = arguments.force ? std::nullopt : find_own_ssh_connection(),
            .state_directory = arguments.directories.state};
}

void print_result(std::string_view text) {
    fmt::print("{}", for_terminal(text));
    checked(std::fflush(stdout), "write the result");
}

void print_cautions(const std::vector<std::string>& cautions) {
    for (const std::string& caution : cautions)
        fmt::print(stderr, "weir: note: {}\n", for_terminal(caution));
}

} // namespace weir
