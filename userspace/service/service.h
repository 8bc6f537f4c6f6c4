#pragma once

#include <filesystem>
#include <functional>

#include "datapath/apply.h"

namespace weir {

struct Directories {
    std::filesystem::path pins = "/sys/fs/bpf/weir";
    std::filesystem::path state = "/var/lib/weir";
};

/// A configuration, and where it came from.
struct Wanted {
    Config config;
    Origin origin;
};

/// Applies what `read_wanted` returns, again on each SIGHUP, and stays until it is told to go.
void run_service(const Directories& directories, const std::function<Wanted()>& read_wanted,
                 const ApplyOptions& options);

} // namespace weir
