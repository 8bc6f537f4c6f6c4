#include "report/status.h"
#include "datapath/tables/buffers.h"

#include <cstddef>
#include <optional>

namespace weir {
namespace {

Status read(const Directories& directories, std::optional<std::size_t> most) {
    const Pins pins(directories.pins, Pins::Access::read);
    const Running running = pins.running();
    Ledger ledger(running.engine, running.manifest.config.policy, directories.state);
    Status status{running.manifest,
                  read_counts(running.engine, running.manifest, most.value_or(0)),
                  most ? ledger.read_first(*most) : ledger.read_all(),
                  find_problems(pins, running),
                  running.engine.kernel_bytes() + read_buffer_use(running.engine).bytes,
                  pins.service_is_running(),
                  read_fleet_health(pins, running)};
    if (const auto& error = ledger.error())
        status.problems.push_back({.kind = Problem::Kind::store_failed, .error = *error});
    return status;
}

} // namespace

Status read_status(const Directories& directories) { return read(directories, std::nullopt); }

Status read_brief_status(const Directories& directories, std::size_t most) {
    return read(directories, most);
}

} // namespace weir
