#pragma once

#include <sys/resource.h>

#include "datapath/sys/descriptor.h"

namespace weir {

/// Raises the soft limit, which is usually 1,024 for the sake of select(), to the hard one.
inline void allow_many_files() {
    rlimit files{};
    checked(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
    files.rlim_cur = files.rlim_max;
    checked(setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
}

} // namespace weir
