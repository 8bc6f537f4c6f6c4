#include "datapath/tables/buffers.h"

#include <algorithm>

#include "datapath/engine/names.h"

namespace weir {

BufferUse read_buffer_use(const Engine& engine) {
    const weir_buffers held = engine[maps::buffers].find(only).value();
    const std::uint32_t share = weir_share_of(&held, false);
    const auto at_share = std::ranges::count_if(
        held.by_source, [&](std::uint32_t kib) { return kib > 0 && kib >= share; });
    return {std::uint64_t{held.total} << 10, static_cast<std::size_t>(at_share)};
}

} // namespace weir
