#include "datapath/install.h"

#include <algorithm>
#include <unordered_set>

#include "datapath/compile.h"
#include "datapath/control.h"

namespace weir {

StagedRules::StagedRules(const Engine& engine, const Manifest& manifest)
    : engine_(engine),
      ruleset_(Map::create<std::uint32_t, weir_ruleset>(BPF_MAP_TYPE_ARRAY, "weir_ruleset", 1)),
      bank_(manifest.generation & 1) {
    const CompiledRules compiled = compile(manifest);
    ruleset_.store(only, *compiled.ruleset);
    if (compiled.networks.empty()) {
        engine.map("networks").erase(bank_);
        return;
    }
    const Map trie = Map::create<weir_network_key, weir_network>(
        BPF_MAP_TYPE_LPM_TRIE, "weir_networks", compiled.networks.size(), BPF_F_NO_PREALLOC);
    for (const auto& [key, network] : compiled.networks)
        trie.store(key, network);
    engine.map("networks").store(bank_, trie.descriptor());
}

void StagedRules::commit() const {
    engine_.map("rulesets").store(only, ruleset_.descriptor());
    engine_.map("networks").erase(bank_ ^ 1);
}

std::optional<std::uint32_t> installed_ruleset(const Engine& engine) {
    return engine.map("rulesets").find<std::uint32_t>(only);
}

void forget_retired_counts(const Engine& engine, const Manifest& previous,
                           const Manifest& current) {
    std::unordered_set<std::uint32_t> live;
    for (const RulePlace& place : current.places)
        live.insert(place.counts_id);
    if (!std::ranges::all_of(previous.places, [&](const RulePlace& place) {
            return live.contains(place.counts_id);
        }))
        forget_where(engine, [&](const weir_slot& slot) {
            return !live.contains(weir_counts_id_of(slot.scope));
        });
}

} // namespace weir
