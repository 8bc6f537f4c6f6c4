#pragma once

#include "datapath/apply.h"
#include "report/status.h"

namespace weir {

std::string to_text(const Counts& counts);
std::string to_text(const Status& status);

/// `done` tells a change that was made from one that would be.
std::string to_text(const Change& change, bool done);

} // namespace weir
