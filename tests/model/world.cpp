#include "model/world.h"

#include <cstdint>
#include <utility>

#include "datapath/engine/load.h"

namespace weir::test {
namespace {

constexpr std::uint32_t capacity = 1000;
constexpr std::uint32_t larger_capacity = 100000; // Enough for more sets of flows.

weir_settings settings_of(unsigned seed) {
    weir_settings settings = settings_for(capacity);
    if (seed % 3 != 2) {
        settings.flow_sets = 1 + seed % 3;
        settings.handshake_sets = seed % 3 == 0 ? 2 : 8;
    }
    return settings;
}

Site::Options options_of(Timeline& time, bool is_traced) {
    // Linux itself resets a connection with a cookie whose first packets go astray.
    if (time.one_in(2))
        return {lossy_path(time, 50us), time.one_in(2) ? time.below(6) : 0, 0, is_traced};
    return {Path{50us}, 0, time.one_in(3) ? 0 : time.below(100), is_traced};
}

} // namespace

// Another capacity loads the programs again, which takes as long as dozens of runs.
World::World(unsigned seed, bool is_traced)
    : time(seed), gateway("", settings_of(seed)), site(time, gateway, options_of(time, is_traced)),
      crowd(time, site), changes_capacity_(seed % 100 == 2) {}

bool World::has_small_tables() const {
    return gateway.sandbox().engine().settings().flow_sets <= 2;
}

void World::enforce(Rules rules, bool lapse) {
    rules_ = std::move(rules);
    lapses_ = lapse;
    gateway.apply(draw_rules());
    time.after(time.up_to(4s), [this] { change_rules(); });
}

void World::observe(Rules rules) {
    is_observing_ = true;
    enforce(std::move(rules), true);
}

void World::change_rules() {
    if (!has_rules_) {
        site.server().era++;
        site.server().era_began = time.now();
    }
    has_rules_ = !has_rules_ || !lapses_ || !time.one_in(3);
    site.trace(has_rules_ ? "the rules change" : "the rules lapse");
    if (std::exchange(changes_capacity_, false))
        gateway.apply(draw_rules(), larger_capacity);
    else
        gateway.apply(draw_rules());
    time.after(time.up_to(has_rules_ ? 8s : 1s), [this] { change_rules(); });
}

std::string World::draw_rules() {
    std::string text = time.one_in(4) ? "xdp_mode = 'generic'\n" : "";
    if (!has_rules_)
        return text + udp_rule("limit = 1");
    const std::string action = is_observing_ ? "observe" : time.pick({"reject", "reject", "drop"});
    text += rules_(std::to_string(site.server().era), "\naction = '" + action + "'");
    // It changes whether heads are parsed, and which names are looked for in them.
    if (time.one_in(3))
        text += web_rule("name = 'other'\nlimit = 1\naction = 'observe'\nkey = ['header:a']");
    return text;
}

} // namespace weir::test
