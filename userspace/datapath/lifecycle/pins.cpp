#include "datapath/lifecycle/pins.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "config/errors.h"
#include "config/text.h"
#include "datapath/compile/compile.h"
#include "datapath/compile/manifest_pin.h"
#include "datapath/engine/names.h"
#include "datapath/engine/pinned.h"
#include "datapath/engine/report.h"
#include "datapath/lifecycle/install.h"
#include "datapath/sys/map.h"
#include "datapath/sys/netlink.h"
#include "datapath/tables/counts.h"
#include "weir/report.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

constexpr const char* engine_directory = "engine";
constexpr const char* links_directory = "links";
constexpr const char* manifests_directory = "manifests";
constexpr const char* scratch_directory = "unfinished";
// The engine that is about to be published, and after that the one it replaced. It is outside the
// scratch directory, which a `weir run` of layout 1 would remove while the old programs are live.
constexpr const char* standby_directory = "standby";
constexpr const char* service_directory = "service";

bool is_in_bpffs(fs::path path) {
    while (!fs::exists(path))
        path = path.parent_path();
    struct statfs filesystem {};
    return statfs(path.c_str(), &filesystem) == 0 &&
           static_cast<std::uint32_t>(filesystem.f_type) == BPF_FS_MAGIC;
}

[[noreturn]] void refuse_as_detached() {
    throw NotAttached("nothing is attached; start with `systemctl enable --now weir`, `weir apply` "
                      "or `weir run`");
}

std::optional<Descriptor> try_to_lock(const fs::path& directory, int kind) {
    Descriptor handle(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                      "open the service's lock");
    return flock(handle.get(), kind | LOCK_NB) == 0 ? std::optional(std::move(handle))
                                                    : std::nullopt;
}

} // namespace

void require_root() {
    if (geteuid() != 0)
        throw std::runtime_error("this command needs root; run it with sudo");
}

void require_bpffs(const fs::path& directory) {
    if (!is_in_bpffs(fs::absolute(directory)))
        throw std::runtime_error(fmt::format("{} is not in a bpffs; mount one with `mount -t bpf "
                                             "bpf /sys/fs/bpf`, or point WEIR_PIN_DIR into one",
                                             quote(directory.native())));
}

Pins::Pins(const fs::path& directory, Access access, std::chrono::seconds wait)
    : directory_(fs::absolute(directory)), access_(access) {
    require_root();
    if (access != Access::create && !is_in_bpffs(directory_))
        refuse_as_detached();
    require_bpffs(directory_);
    lock(wait);
    if (is_locked_ && (fs::exists(directory_ / scratch_directory) ||
                       fs::exists(directory_ / standby_directory))) {
        take_lock(LOCK_EX, wait);
        if (is_locked_)
            end_change();
    }
}

// flock has no time-out.
void Pins::take_lock(int kind, std::chrono::seconds wait) {
    const auto deadline = std::chrono::steady_clock::now() + wait;
    while (!(is_locked_ = flock(lock_.get(), kind | LOCK_NB) == 0)) {
        checked(errno == EWOULDBLOCK ? 0 : -1, "lock the pins");
        if (std::chrono::steady_clock::now() >= deadline)
            break;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (!is_locked_ && access_ != Access::read)
        throw PinsBusy(
            fmt::format("another weir command has held the lock on {} for {} s; if it is "
                        "suspended, resume or end it: `lslocks` names it",
                        quote(directory_.native()), wait.count()));
}

void Pins::lock(std::chrono::seconds wait) {
    struct stat held {};
    // `detach` may remove the directory while this waits for it.
    for (struct stat named{};
         stat(directory_.c_str(), &named) != 0 || named.st_ino != held.st_ino;) {
        if (access_ == Access::create && fs::create_directories(directory_))
            fs::permissions(directory_, fs::perms::owner_all);
        const int handle = open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (handle < 0 && errno == ENOENT) {
            if (access_ != Access::create)
                refuse_as_detached();
            continue;
        }
        lock_ = Descriptor(handle, "open the pin directory");
        take_lock(access_ == Access::read ? LOCK_SH : LOCK_EX, wait);
        checked(fstat(handle, &held), "inspect the pin directory");
    }
    filter_handle_ =
        0x77000000U | (static_cast<std::uint32_t>(held.st_ino + (held.st_dev << 16)) & 0xffffffU);
}

bool Pins::has_engine() const { return fs::exists(directory_ / engine_directory); }

std::optional<std::string> Pins::revision() const {
    std::error_code none;
    const fs::directory_iterator first(directory_ / manifests_directory, none);
    struct stat engine {};
    if (first == fs::directory_iterator() ||
        stat((directory_ / engine_directory).c_str(), &engine) != 0)
        return std::nullopt;
    return fmt::format("{} {}", first->path().filename().native(), engine.st_ino);
}

std::optional<Running> Pins::find_running() const {
    // Without the lock, a pin can go while it is being opened.
    for (int tries_left = is_locked_ ? 0 : 3;; tries_left--) {
        try {
            return open_running();
        } catch (const std::exception&) {
            if (tries_left == 0)
                throw;
        }
    }
}

std::optional<Running> Pins::open_running() const {
    auto engine = open_engine(directory_ / engine_directory);
    const auto id = engine ? engine->installed_ruleset() : std::nullopt;
    if (!id)
        return std::nullopt;
    Running running{std::move(*engine),
                    open_manifest(directory_ / manifests_directory / std::to_string(*id))};
    require_own_namespace(running.manifest);
    // The engine is newer than the manifest if a change was killed before its commit.
    rebase_counters(running.manifest, counters_id(running.engine));
    return running;
}

// The same interface numbers mean other interfaces there.
void Pins::require_own_namespace(const Manifest& manifest) const {
    if (manifest.network_namespace != network_namespace() &&
        std::ranges::any_of(all_hooks(), &Hooks::has_xdp))
        throw std::runtime_error(fmt::format(
            "the weir pinned at {} is attached in another network namespace; run this command "
            "there, or give this one its own WEIR_PIN_DIR",
            quote(directory_.native())));
}

Running Pins::running() const {
    if (auto found = find_running())
        return std::move(*found);
    if (has_engine())
        refuse_other_version();
    refuse_as_detached();
}

Hooks Pins::hooks(std::uint32_t ifindex) const {
    return {directory_ / links_directory, ifindex, filter_handle_};
}

std::vector<Hooks> Pins::all_hooks() const {
    std::vector<Hooks> found;
    std::error_code none_yet;
    for (const fs::path& each : fs::directory_iterator(directory_ / links_directory, none_yet))
        if (const auto ifindex = parse_unsigned(each.filename().native()))
            found.push_back(hooks(static_cast<std::uint32_t>(*ifindex)));
    return found;
}

void Pins::begin_change() const { fs::create_directories(directory_ / scratch_directory); }

void Pins::end_change() const {
    const auto running = find_running();
    if (!running) {
        // A later version's rules stay in force. Without any, this was a first attach.
        if (has_engine() && !open_engine(directory_ / engine_directory)) {
            drop_standby();
            fs::remove_all(directory_ / scratch_directory);
        } else {
            remove_all();
        }
        return;
    }
    finish_switch(running->engine);
    const Manifest& manifest = running->manifest;
    for (const Hooks& each : all_hooks()) {
        const auto attachment =
            std::ranges::find(manifest.attachments, each.ifindex(), &Attachment::ifindex);
        if (attachment == manifest.attachments.end()) {
            each.remove();
            continue;
        }
        if (!needs_tc(manifest.config.policy))
            each.detach_tc();
        // A change of mode may have been cut short. This fails, rightly, if the interface is gone.
        if (!each.has_xdp())
            std::ignore = each.attach_xdp(running->engine, attachment->mode);
    }
    const std::string current = std::to_string(running->engine.installed_ruleset().value());
    for (const fs::path& each : fs::directory_iterator(directory_ / manifests_directory))
        if (each.filename() != current)
            fs::remove(each);
    fs::remove_all(directory_ / scratch_directory);
}

void Pins::finish_switch(const Engine& engine) const {
    // Until now the old programs may have been counting, in a table of another size.
    const auto standby = open_engine(directory_ / standby_directory);
    switch_engines(standby ? *standby : engine, engine, [&] { switch_hooks_to(engine); });
    drop_standby();
}

void Pins::publish(const Engine& engine) const {
    const fs::path built = directory_ / scratch_directory / engine_directory;
    const fs::path standby = directory_ / standby_directory;
    pin_engine(engine, built);
    fs::rename(built, standby);
    checked(renameat2(AT_FDCWD, standby.c_str(), AT_FDCWD, (directory_ / engine_directory).c_str(),
                      has_engine() ? RENAME_EXCHANGE : 0),
            "publish the new programs");
}

void Pins::switch_hooks_to(const Engine& engine) const {
    const std::vector<Hooks> all = all_hooks();
    for (const Hooks& each : all)
        each.switch_xdp_to(engine);
    for (const Hooks& each : all)
        each.switch_tc_to(engine);
    if (!takes_reports(engine))
        return;
    begin_change();
    const fs::path draft = directory_ / scratch_directory / WEIR_REPORT_PIN;
    fs::remove(draft);
    pin(engine[programs::report], draft);
    fs::rename(draft, directory_ / WEIR_REPORT_PIN);
}

// By way of a rename, so that a standby is always whole.
void Pins::drop_standby() const {
    if (!fs::exists(directory_ / standby_directory))
        return;
    begin_change();
    const fs::path dropped = directory_ / scratch_directory / standby_directory;
    fs::remove_all(dropped);
    fs::rename(directory_ / standby_directory, dropped);
}

void Pins::store_manifest(const Manifest& manifest, std::uint32_t ruleset_id) const {
    fs::create_directories(directory_ / manifests_directory);
    pin_manifest(manifest, directory_ / manifests_directory / std::to_string(ruleset_id));
}

void Pins::remove_all() const {
    // The engine goes first, by one rename: if this is cut short, the next command does the rest.
    begin_change();
    drop_standby();
    if (has_engine()) {
        fs::remove_all(directory_ / scratch_directory / engine_directory);
        fs::rename(directory_ / engine_directory,
                   directory_ / scratch_directory / engine_directory);
    }
    for (const Hooks& each : all_hooks())
        each.remove();
    for (const char* name :
         {WEIR_REPORT_PIN, links_directory, manifests_directory, scratch_directory})
        fs::remove_all(directory_ / name);
}

std::optional<Descriptor> Pins::claim_service() const {
    fs::create_directories(directory_ / service_directory);
    return try_to_lock(directory_ / service_directory, LOCK_EX);
}

bool Pins::service_is_running() const {
    return fs::exists(directory_ / service_directory) &&
           !try_to_lock(directory_ / service_directory, LOCK_SH);
}

Pins::~Pins() {
    if (access_ == Access::read || has_engine() || service_is_running())
        return;
    // Both fail, rightly, if anything else is in there.
    rmdir((directory_ / service_directory).c_str());
    rmdir(directory_.c_str());
}

} // namespace weir
