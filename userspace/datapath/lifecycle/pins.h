#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "datapath/compile/manifest.h"
#include "datapath/engine/engine.h"
#include "datapath/lifecycle/hooks.h"
#include "datapath/lifecycle/running.h"
#include "datapath/sys/descriptor.h"

namespace weir {

struct Directories {
    std::filesystem::path pins = "/sys/fs/bpf/weir";
    std::filesystem::path state = "/var/lib/weir";
};

/// Another command has the lock, and may be suspended.
struct PinsBusy : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// How long to wait for the lock.
namespace patience {
constexpr std::chrono::seconds none{0};
constexpr std::chrono::seconds reader{5};   ///< Less than a scrape of the metrics has.
constexpr std::chrono::seconds service{10}; ///< Less than its watchdog has.
constexpr std::chrono::seconds command{30};
} // namespace patience

/// One instance's directory in bpffs, locked for as long as this object lives.
class Pins {
  public:
    enum class Access { read, change, create };

    /// Throws NotAttached if there is no such directory, unless it is to be created. If the lock is
    /// not to be had in time, a reader goes on without it, and others get PinsBusy.
    Pins(const std::filesystem::path& directory, Access access, std::chrono::seconds wait);
    Pins(const std::filesystem::path& directory, Access access)
        : Pins(directory, access, access == Access::read ? patience::reader : patience::command) {}
    /// Removes the directory if nothing is left in it.
    ~Pins();
    Pins(const Pins&) = delete;
    Pins& operator=(const Pins&) = delete;

    /// If not, a change may be half done.
    [[nodiscard]] bool is_locked() const { return is_locked_; }

    /// Nothing if no rules are in force, or a later layout version's are.
    [[nodiscard]] std::optional<Running> find_running() const;
    /// Throws instead.
    [[nodiscard]] Running running() const;

    /// Differs after every change, also one that was cut short, and is quick to read.
    [[nodiscard]] std::optional<std::string> revision() const;

    [[nodiscard]] bool has_engine() const;
    [[nodiscard]] Hooks hooks(std::uint32_t ifindex) const;

    /// Until end_change, the next command will know that this one did not finish.
    void begin_change() const;
    /// Makes the hooks and pins agree with whichever rules are in force, old or new.
    void end_change() const;

    /// Replaces the pinned engine by one rename. The old one stays pinned until drop_standby,
    /// because its table of programs is emptied with its last pin, and it then passes everything.
    void publish(const Engine& engine) const;
    /// Gives every hook the engine's programs, and pins the one that web servers run.
    void switch_hooks_to(const Engine& engine) const;
    void drop_standby() const;
    /// Counts from when the ruleset with this id is in force.
    void store_manifest(const Manifest& manifest, std::uint32_t ruleset_id) const;

    /// Detaches and unpins everything of weir's.
    void remove_all() const;

    /// Held by `weir run`. Nothing if another process has it.
    [[nodiscard]] std::optional<Descriptor> claim_service() const;
    [[nodiscard]] bool service_is_running() const;

  private:
    [[nodiscard]] std::vector<Hooks> all_hooks() const;
    void finish_switch(const Engine& engine) const;
    [[nodiscard]] std::optional<Running> open_running() const;
    void lock(std::chrono::seconds wait);
    void take_lock(int kind, std::chrono::seconds wait);
    void require_own_namespace(const Manifest& manifest) const;

    std::filesystem::path directory_;
    Access access_;
    Descriptor lock_;
    bool is_locked_ = false;
    std::uint32_t filter_handle_ = 0;
};

/// Both throw, with the remedy.
void require_root();
void require_bpffs(const std::filesystem::path& directory);

} // namespace weir
