#include "support/sandboxes.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include <bpf/bpf.h>
#include <linux/bpf.h>

#include "datapath/sys/descriptor.h"
#include "datapath/sys/map.h"
#include "datapath/sys/open_files.h"

namespace weir::test {
namespace {

void wipe(const Map& map) {
    const bpf_map_info& info = map.info();
    if (info.type == BPF_MAP_TYPE_ARRAY || info.type == BPF_MAP_TYPE_PERCPU_ARRAY) {
        std::vector<std::uint32_t> keys(info.max_entries);
        std::iota(keys.begin(), keys.end(), 0);
        const std::vector<char> zeros(map.kernel_bytes());
        std::uint32_t count = info.max_entries;
        checked(bpf_map_update_batch(map.descriptor(), keys.data(), zeros.data(), &count, nullptr),
                "wipe a map");
    } else if (info.type == BPF_MAP_TYPE_HASH || info.type == BPF_MAP_TYPE_LRU_HASH ||
               info.type == BPF_MAP_TYPE_LPM_TRIE) {
        for (std::vector<char> key(info.key_size);
             bpf_map_get_next_key(map.descriptor(), nullptr, key.data()) == 0;)
            checked(bpf_map_delete_elem(map.descriptor(), key.data()), "wipe a map");
    } else if (info.type == BPF_MAP_TYPE_QUEUE) {
        for (std::vector<char> value(info.value_size);
             bpf_map_lookup_and_delete_elem(map.descriptor(), nullptr, value.data()) == 0;) {
        }
    }
}

} // namespace

std::shared_ptr<Sandbox> empty_sandbox(weir_settings settings) {
    // Or wiping it would take longer than most tests.
    settings.handshake_sets = std::min(settings.handshake_sets, 2048U);
    // Which keys share a set depends on it, and a test must give the same run again.
    std::uint64_t word = 0;
    for (auto& each : settings.secret)
        each = word += 0x9e3779b97f4a7c15;
    static std::map<std::array<std::uint32_t, 4>, std::shared_ptr<Sandbox>> by_size;
    std::shared_ptr<Sandbox>& sandbox = by_size[{settings.capacity, settings.flow_sets,
                                                 settings.handshake_sets, settings.budget_sets}];
    if (sandbox.use_count() != 1 || sandbox->engine().settings().capacity != settings.capacity ||
        sandbox->engine().settings().has_small_counts != settings.has_small_counts) {
        allow_many_files(); // For the sandboxes that are kept.
        settings.clock_is_set = 1;
        return sandbox = std::make_shared<Sandbox>(settings);
    }
    sandbox->apply({});
    for (const auto& [name, map] : sandbox->engine().maps())
        wipe(map);
    return sandbox;
}

} // namespace weir::test
