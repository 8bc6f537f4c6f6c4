// The maps and programs of bpf/ that userspace uses. A map that only the kernel uses needs no
// entry.
#pragma once

#include <array>
#include <cstdint>

#include <linux/types.h>

#include "datapath/sys/typed_map.h"
#include "weir/budget.h"
#include "weir/buffers.h"
#include "weir/counters.h"
#include "weir/deny_cache.h"
#include "weir/drop_cache.h"
#include "weir/fleet.h"
#include "weir/history.h"
#include "weir/layout.h"
#include "weir/notes.h"
#include "weir/port_activity.h"
#include "weir/report.h"
#include "weir/requests.h"
#include "weir/responder.h"
#include "weir/ruleset.h"
#include "weir/small_counts.h"
#include "weir/tallies.h"

namespace weir {

template <typename Key, typename Value> struct MapName { const char* name; };

struct ProgramName {
    const char* name;
};

/// The value of a map of maps: a descriptor when it is written, and a map's id when it is read.
using InnerMap = std::uint32_t;
/// The value of a map whose entries userspace can list but not read.
struct KernelOnly {};

namespace maps {

constexpr MapName<std::uint32_t, InnerMap> rulesets{"rulesets"};
constexpr MapName<std::uint32_t, InnerMap> networks{"networks"};
constexpr MapName<std::uint32_t, weir_switches> switches{"switches"};
constexpr MapName<weir_network_key, weir_override> overrides{"overrides"};
constexpr MapName<std::uint32_t, weir_ban> rule_bans{"rule_bans"};
constexpr MapName<std::uint32_t, std::int64_t> wall_origin{"wall_origin"};
constexpr MapName<std::uint32_t, weir_note> reload_error{"reload_error"};
constexpr MapName<weir_history_key, weir_history> history{"history"};
constexpr MapName<weir_tally_key, weir_tally> strikes{"strikes"};
constexpr MapName<NoKey, weir_ban> new_bans{"new_bans"};
constexpr MapName<NoKey, weir_ban> shared_bans{"shared_bans"};

constexpr MapName<std::uint32_t, int> report_takers{"report_takers"};
constexpr MapName<std::uint32_t, weir_port_activity> port_activity{"port_activity"};

constexpr MapName<std::uint32_t, weir_strays> strays{"strays"};
constexpr MapName<std::uint32_t, weir_budget_set> budgets{"budgets"};
constexpr MapName<std::uint32_t, weir_count_line> small_counts{"small_counts"};
constexpr MapName<std::uint32_t, weir_deny_entry> deny_cache{"deny_cache"};
constexpr MapName<std::uint32_t, weir_drop_entry> drop_entries{"drop_entries"};
constexpr MapName<std::uint32_t, weir_drop_page> drop_groups{"drop_groups"};
constexpr MapName<std::uint32_t, weir_counters> counters{"counters"};
constexpr MapName<std::uint32_t, weir_forwarded_vote> forwarded_votes{"forwarded_votes"};
constexpr MapName<std::uint64_t, KernelOnly> awaited_responses{"awaited_responses"};
constexpr MapName<std::uint64_t, KernelOnly> open_connections{"open_connections"};
constexpr MapName<NoKey, KernelOnly> sweep_order{"sweep_order"};
constexpr MapName<std::uint32_t, weir_flood> floods{"floods"};
constexpr MapName<__u64, weir_label> labels{"labels"};
constexpr MapName<NoKey, weir_offender> offenders{"offenders"};

constexpr MapName<std::uint32_t, KernelOnly> flows{"flows"};
constexpr MapName<std::uint32_t, KernelOnly> flow_indexes{"flow_indexes"};
constexpr MapName<std::uint32_t, KernelOnly> handshakes{"handshakes"};
constexpr MapName<std::uint64_t, KernelOnly> partial_heads{"partial_heads"};
constexpr MapName<std::uint32_t, weir_buffers> buffers{"buffers"};
constexpr MapName<std::uint32_t, KernelOnly> block_pool{"block_pool"};
constexpr MapName<std::uint64_t, KernelOnly> spilled_blocks{"spilled_blocks"};

constexpr MapName<std::uint32_t, std::uint32_t> has_taken_over{"has_taken_over"};
constexpr MapName<std::uint32_t, int> previous_xdp{"previous_xdp"};
constexpr MapName<std::uint32_t, int> previous_tc{"previous_tc"};

constexpr MapName<std::uint32_t, std::uint64_t> listeners{"listeners"};
constexpr MapName<weir_responder_source, std::uint8_t> full_sources{"full_sources"};
constexpr MapName<weir_connection, weir_refusal> refusals{"refusals"};

constexpr MapName<NoKey, weir_changed_key> urgent_keys{"urgent_keys"};
constexpr MapName<NoKey, weir_changed_key> routine_keys{"routine_keys"};
constexpr MapName<std::uint32_t, std::uint64_t> fleet_resets_from{"fleet_resets_from"};
constexpr MapName<std::uint32_t, weir_fleet_report> fleet_report{"fleet_report"};

} // namespace maps

namespace programs {

constexpr ProgramName xdp{"weir_xdp"};
constexpr ProgramName pipeline{"weir_pipeline"};
constexpr ProgramName ingress{"weir_ingress"};
constexpr ProgramName egress{"weir_egress"};
constexpr ProgramName replay{"weir_replay"};
constexpr ProgramName lookup{"weir_lookup"};
constexpr ProgramName control{"weir_control"};
constexpr ProgramName report{"weir_report"};
constexpr ProgramName answer{"weir_answer"};

} // namespace programs
} // namespace weir
