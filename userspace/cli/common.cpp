#include <fmt/format.h>

#include "cli/commands.h"
#include "config/errors.h"

namespace weir {

Wanted read_wanted(const Arguments& arguments, Purpose purpose) {
    if (arguments.rule_flags.empty()) {
        const std::filesystem::path file =
            arguments.file.empty() ? "/etc/weir/weir.toml" : arguments.file;
        return {read_config(file, purpose), {Origin::Kind::file, std::filesystem::absolute(file)}};
    }
    if (!arguments.file.empty())
        throw UsageError("give either -c FILE or rule flags, not both");
    return {config_from_flags(arguments.rule_flags, purpose), {}};
}

void print_result(std::string_view text) {
    fmt::print("{}", text);
    checked(std::fflush(stdout), "write the result");
}

void print_cautions(const std::vector<std::string>& cautions) {
    for (const std::string& caution : cautions)
        fmt::print(stderr, "weir: note: {}\n", caution);
}

} // namespace weir
