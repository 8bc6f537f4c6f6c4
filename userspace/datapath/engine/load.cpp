#include "datapath/engine/load.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <bpf/libbpf.h>
#include <linux/bpf.h>
#include <sys/random.h>

#include "datapath/engine/names.h"
#include "datapath/engine/object.h"
#include "datapath/engine/pinned.h"
#include "datapath/engine/takeover.h"
#include "datapath/sys/descriptor.h"

// Last, because it uses weir_settings.
#include "weir.skel.h"
#include "weir/small_counts.h"

namespace weir {
namespace {

// A table of programs is part of the code, and belongs to one engine, unless servers hold it.
bool fits(const bpf_map* wanted, const Engine& previous) {
    if (!previous.understands(bpf_map__name(wanted)))
        return false;
    const bpf_map_info& existing = previous.maps().at(bpf_map__name(wanted)).info();
    const bool is_held = std::string_view(bpf_map__name(wanted)) == maps::report_takers.name;
    return (existing.type != BPF_MAP_TYPE_PROG_ARRAY || is_held) &&
           bpf_map__type(wanted) == existing.type &&
           bpf_map__max_entries(wanted) == existing.max_entries &&
           bpf_map__key_size(wanted) == existing.key_size &&
           bpf_map__value_size(wanted) == existing.value_size;
}

/// The flows, and what they have allocated.
constexpr std::array flow_maps{maps::flows.name,          maps::flow_indexes.name,
                               maps::partial_heads.name,  maps::block_pool.name,
                               maps::spilled_blocks.name, maps::awaited_responses.name,
                               maps::buffers.name};

bool understands_flows(const Engine& previous) {
    return std::ranges::all_of(flow_maps,
                               [&](const char* name) { return previous.understands(name); });
}

void share_maps(bpf_object* object, const Engine& previous, const weir_settings& settings) {
    std::set<std::string> kept_apart;
    // Maps that refer to one another are shared together, or not at all.
    if (!previous.understands(maps::rulesets.name) || !previous.understands(maps::networks.name))
        kept_apart.insert({maps::rulesets.name, maps::networks.name});
    if (!understands_flows(previous))
        kept_apart.insert(flow_maps.begin(), flow_maps.end());
    if (!previous.understands(maps::open_connections.name) ||
        !previous.understands(maps::sweep_order.name))
        kept_apart.insert({maps::open_connections.name, maps::sweep_order.name});
    // Nothing would give back the units of connections that are not taken over.
    if (kept_apart.contains(maps::open_connections.name) &&
        previous.maps().contains(maps::open_connections.name))
        kept_apart.insert(maps::budgets.name);
    if (kept_apart.contains(maps::budgets.name) ||
        settings.has_small_counts != previous.settings().has_small_counts ||
        !understands_counts(previous))
        kept_apart.insert({maps::budgets.name, maps::small_counts.name});
    if (settings.previous_flow_sets != 0)
        kept_apart.insert(maps::has_taken_over.name);

    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object) {
        const std::string name = bpf_map__name(map);
        if (previous.maps().contains(name) && !kept_apart.contains(name) && fits(map, previous))
            checked(bpf_map__reuse_fd(map, previous.maps().at(name).descriptor()),
                    "share a BPF map");
    }
}

/// If the flows cannot be shared but can be read, has the new programs fetch them.
void plan_flow_move(weir_settings& settings, const Engine& previous) {
    const bool is_layout_1 = previous.fingerprints() == layout_1_fingerprints();
    if (!is_layout_1 &&
        (!understands_flows(previous) || previous.settings().flow_sets == settings.flow_sets))
        return;
    settings.previous_flow_sets = previous.settings().flow_sets;
    settings.previous_is_layout_1 = is_layout_1 ? 1 : 0;
}

void size_for_small_keys(const weir_bpf& skeleton, const weir_settings& settings) {
    bpf_map__set_max_entries(skeleton.maps.small_counts, settings.budget_sets * WEIR_LINES_PER_SET);
    // Only rules that need full slots use these.
    for (bpf_map* map :
         {skeleton.maps.open_connections, skeleton.maps.sweep_order, skeleton.maps.labels})
        bpf_map__set_max_entries(map, bpf_map__max_entries(map) / 64);
}

void lend_flows(const weir_bpf& skeleton, const weir_settings& settings, const Engine& previous) {
    const auto lend = [&](bpf_map* map, const char* name) {
        checked(bpf_map__reuse_fd(map, previous.maps().at(name).descriptor()), "carry flows over");
    };
    if (settings.previous_flow_sets != 0)
        lend(skeleton.maps.previous_flows, maps::flows.name);
    if (settings.previous_is_layout_1 != 0)
        lend(skeleton.maps.layout_1_handshakes, maps::handshakes.name);
}

} // namespace

bool understands_counts(const Engine& engine) {
    return engine.understands(maps::budgets.name) &&
           (engine.settings().has_small_counts == 0 || engine.understands(maps::small_counts.name));
}

weir_settings settings_for(std::uint32_t capacity, Keys keys) {
    weir_settings settings{};
    checked(getrandom(settings.secret, sizeof(settings.secret), 0), "draw a secret");
    settings.build = own_build();
    settings.capacity = capacity;
    // 17 slots for 8 keys leave 0.6% of a full load without a slot.
    // The root covers small tables' luck.
    settings.budget_sets = capacity * 17 / 64 + static_cast<std::uint32_t>(std::sqrt(capacity));
    settings.has_small_counts = keys == Keys::small ? 1 : 0;
    // Then a set has 48 cells for 32 keys, and its slots take the tenth that find their line full.
    if (keys == Keys::small)
        settings.budget_sets = std::max(capacity / 32, std::min(settings.budget_sets, 1024U));
    settings.flow_sets = std::clamp(capacity / 80, 2048U, 1U << 19);
    // Enough that 180,000 forged SYNs a second evict under 0.1% of handshakes that take 300 ms.
    settings.handshake_sets = 1U << 17;
    return settings;
}

Engine load_engine(weir_settings settings, const Engine* previous) {
    const Skeleton skeleton = open_object();
    settings.previous_flow_sets = settings.previous_is_layout_1 = 0;
    bpf_map__set_max_entries(skeleton->maps.budgets, settings.budget_sets);
    if (settings.has_small_counts != 0)
        size_for_small_keys(*skeleton, settings);
    bpf_map__set_max_entries(skeleton->maps.flows, settings.flow_sets);
    bpf_map__set_max_entries(skeleton->maps.flow_indexes, settings.flow_sets);
    bpf_map__set_max_entries(skeleton->maps.handshakes, settings.handshake_sets);
    bpf_map__set_max_entries(skeleton->maps.history,
                             static_cast<std::uint32_t>(max_u64(settings.history_keys, 1)));
    if (previous != nullptr) {
        std::ranges::copy(previous->settings().secret, settings.secret);
        plan_flow_move(settings, *previous);
        share_maps(skeleton->obj, *previous, settings);
        // Last, because libbpf gives a reused map the name of the one that it reuses.
        lend_flows(*skeleton, settings, *previous);
    }
    skeleton->rodata->settings = settings;
    load_object(*skeleton);

    Engine::Maps maps;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, skeleton->obj) {
        // Only the programs hold on to the previous tables, which go when they do.
        if (!bpf_map__is_internal(map) && map != skeleton->maps.previous_flows &&
            map != skeleton->maps.layout_1_handshakes)
            maps.emplace(bpf_map__name(map), duplicate(bpf_map__fd(map)));
    }
    Engine::Programs programs;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, skeleton->obj) {
        programs.emplace(bpf_program__name(program), duplicate(bpf_program__fd(program)));
    }
    Engine engine(settings, std::move(maps), std::move(programs), own_fingerprints());
    if (is_transitional(engine))
        defer_to(engine, *previous);
    return engine;
}

} // namespace weir
