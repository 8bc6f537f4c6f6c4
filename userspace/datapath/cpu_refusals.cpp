#include "datapath/cpu_refusals.h"

#include <algorithm>

namespace weir {
namespace {

std::uint64_t member_key(std::uint32_t scope, std::uint64_t address) {
    return std::uint64_t{scope} << 32 | address;
}

} // namespace

CpuRefusals::CpuRefusals(const Engine& engine) {
    for (std::uint32_t index = 0; index < WEIR_CPU_WINDOWS; index++)
        for (const weir_cpu_window& window :
             engine.map("cpu_windows").find_per_cpu<weir_cpu_window>(index))
            if (window.offered != 0)
                windows_.emplace(window.opened, window);
    for (std::uint32_t index = 0; index < WEIR_CROWD_PAGES; index++)
        for (const weir_crowd_page& page :
             engine.map("cpu_crowds").find_per_cpu<weir_crowd_page>(index))
            for (const weir_crowd& crowd : page.crowds)
                read_crowd(crowd);
}

void CpuRefusals::read_crowd(const weir_crowd& crowd) {
    for (int member = 0; member < WEIR_WAYS; member++)
        if (crowd.marks[member] > 1)
            members_.emplace(member_key(crowd.scope, crowd.addresses[member]),
                             CrowdMember{weir_crowd_last_end(&crowd), crowd.marks[member] - 1U});
}

void CpuRefusals::add_to(weir_slot& slot) const {
    for (auto [each, end] = windows_.equal_range(slot.opened); each != end; ++each) {
        const weir_cpu_window& window = each->second;
        if (window.scope != slot.scope || !std::ranges::equal(window.id.words, slot.id.words))
            continue;
        slot.offered += window.offered;
        slot.refused_at = std::max(slot.refused_at, weir_coarse(window.refused_at_ns));
    }
    if (weir_kind_of(slot.scope) != WEIR_KEY_IPV4)
        return;
    for (auto [each, end] = members_.equal_range(member_key(slot.scope, slot.id.words[0]));
         each != end; ++each)
        if (weir_crowd_saw(each->second.last_end, &slot))
            slot.offered += each->second.refusals;
}

} // namespace weir
