#pragma once

#include <cstddef>
#include <cstdint>

#include "datapath/engine/engine.h"

namespace weir {

/// Of the memory that connections allocate as they need it.
struct BufferUse {
    std::uint64_t bytes = 0;
    std::size_t sources_at_share = 0;
};

BufferUse read_buffer_use(const Engine& engine);

} // namespace weir
