#include "service/service.h"

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include "config/config.h"
#include "datapath/compile/manifest.h"
#include "datapath/lifecycle/health.h"
#include "datapath/lifecycle/running.h"
#include "datapath/sys/descriptor.h"
#include "fleet/stored_release.h"
#include "report/cautions.h"
#include "report/problems.h"
#include "service/ban_log.h"
#include "service/flood_log.h"
#include "service/interface_watch.h"
#include "service/offender_log.h"
#include "service/report_socket.h"
#include "service/subsystems.h"
#include "service/try_each.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds watch_interval{200};
constexpr unsigned watches_per_survey = 5;

class Service {
  public:
    Service(Directories directories, std::function<Wanted()> read_wanted)
        : directories_(std::move(directories)), read_wanted_(std::move(read_wanted)) {
        for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR2})
            signals_.add(signal);
        // A journal or a peer that has gone must not end the service.
        std::signal(SIGPIPE, SIG_IGN);
    }

    void run(const ApplyOptions& options) {
        try {
            const Wanted wanted = read_wanted_();
            claim();
            load(wanted, options);
        } catch (const std::exception& error) {
            if (!takes_over_after(error)) {
                if (claim_)
                    leave(false);
                throw;
            }
        }
        sd_notify(0, "READY=1");
        await_signal();
        keep_watch();
        events_.run();
    }

  private:
    /// A configuration that waits for the lock. Its listeners answer meanwhile.
    struct Load {
        Wanted wanted;
        ApplyOptions options;
        Subsystems::Prepared prepared;
    };

    void claim() {
        try {
            claim_ = Pins(directories_.pins, Pins::Access::create, patience::none).claim_service();
        } catch (const PinsBusy&) {
            claim_ = Pins(directories_.pins, Pins::Access::read, patience::none).claim_service();
        }
        if (!claim_)
            throw std::runtime_error("`weir run` is already running here; change its rules with "
                                     "`weir apply`, or stop it first");
    }

    /// A failed restart under systemd is taken as a failed reload. systemd tells nothing to a unit
    /// that has failed, so `systemctl stop` would leave the limits in force.
    bool takes_over_after(const std::exception& error) {
        if (std::getenv("NOTIFY_SOCKET") == nullptr)
            return false;
        try {
            read_running(Pins(directories_.pins, Pins::Access::read));
            if (running_ && !claim_)
                claim();
        } catch (const std::exception&) {
            return false;
        }
        is_behind_ = true;
        if (running_)
            note_failure("the rules stay as they were", error);
        return running_ != nullptr;
    }

    void note_failure(const char* outcome, const std::exception& error) const {
        spdlog::error("{}: {}", outcome, error.what());
        note_reload(error.what());
        sd_notifyf(0, "STATUS=%s; see `weir status`", outcome);
    }

    void note_failed_load(const std::exception& error) const {
        note_failure(is_behind_ ? "the reload is incomplete" : "the rules stay as they were",
                     error);
    }

    void load(const Wanted& wanted, const ApplyOptions& options) {
        waiting_.reset();
        try {
            finish({wanted, options, subsystems_.prepare(wanted.config)}, patience::service);
        } catch (const PinsBusy& error) {
            serve_rules_in_force();
            note_failure("the file will be applied when the lock is free", error);
        }
    }

    /// For a start whose load waits. Listeners for other addresses than theirs wait with it.
    void serve_rules_in_force() {
        if (running_)
            return;
        read_running(Pins(directories_.pins, Pins::Access::read, patience::none));
        revision_.reset(); // That of a change which is half done may be the one that it ends with.
        if (running_ && waiting_ &&
            running_->manifest.config.forward_auth == waiting_->wanted.config.forward_auth &&
            running_->manifest.config.metrics == waiting_->wanted.config.metrics) {
            waiting_->prepared.assets.reset();
            subsystems_.follow(running_, std::exchange(waiting_->prepared, {}));
        }
    }

    /// With PinsBusy, it leaves the load waiting.
    void finish(Load load, std::chrono::seconds wait) {
        std::optional<Pins> pins;
        try {
            pins.emplace(directories_.pins, Pins::Access::create, wait);
        } catch (const PinsBusy&) {
            waiting_ = std::move(load);
            throw;
        }
        load.options.state_directory = directories_.state;
        Wanted wanted = load.wanted;
        for (const std::string& caution : add_last_release(wanted, directories_.state, &*pins))
            spdlog::warn("{}", caution);
        const Change change = apply(*pins, wanted.config, wanted.origin, load.options);
        read_running(*pins);
        const auto problems = hook_problems(*pins, running_->manifest);
        pins.reset(); // The fleet's thread may be waiting for it.
        is_behind_ = true;
        subsystems_.follow(running_, std::move(load.prepared));
        is_behind_ = false;
        for (const std::string& caution : cautions(load.wanted.config))
            spdlog::warn("{}", caution);
        for (const Problem& problem : problems)
            spdlog::warn("{}", describe(problem));
        if (change.store_error)
            spdlog::error("{}", describe(Problem{.kind = Problem::Kind::store_failed,
                                                 .error = *change.store_error}));
        note_reload("");
        sd_notify(0, "STATUS=");
        log_change(change);
    }

    void note_reload(const std::string& error) const {
        if (running_ && running_->engine.understands(maps::reload_error.name))
            write_reload_error(running_->engine, error);
    }

    /// Returns whether the rules in force have changed.
    bool read_running(const Pins& pins) {
        if (pins.revision() == revision_)
            return false;
        std::optional<Running> found = pins.find_running();
        running_ = found ? std::make_shared<const Running>(std::move(*found)) : nullptr;
        revision_ = pins.revision();
        return true;
    }

    void write_logs() {
        if (!running_)
            return;
        offenders_.drain(*running_);
        bans_.drain(*running_);
        floods_.watch(running_->engine);
    }

    void tend_subsystems(bool surveys) {
        if (is_behind_)
            subsystems_.follow(running_, {});
        is_behind_ = false;
        if (surveys)
            subsystems_.renew_assets(running_);
    }

    void open_report_socket() {
        if (!report_socket_ && running_ && !running_->manifest.config.policy.reported_ports.empty())
            report_socket_.emplace(events_, directories_);
    }

    void finish_waiting_load() {
        try {
            if (waiting_)
                finish(*std::exchange(waiting_, std::nullopt), patience::none);
        } catch (const PinsBusy&) {
            // It waits on.
        } catch (const std::exception& error) {
            note_failed_load(error);
        }
    }

    // Other commands change the rules without this process, and interfaces come and go.
    void keep_watch() {
        sd_notify(0, "WATCHDOG=1");
        try {
            finish_waiting_load();
            if (const Pins pins(directories_.pins, Pins::Access::read, patience::none);
                pins.is_locked())
                is_behind_ = read_running(pins) || is_behind_;
            const bool surveys = ++watches_ % watches_per_survey == 0;
            try_each({[&] { write_logs(); }, [&] { tend_subsystems(surveys); },
                      [&] { open_report_socket(); },
                      [&] {
                          if (running_)
                              interfaces_.watch(directories_.pins, running_->manifest, surveys);
                      }});
            last_error_.clear();
        } catch (const PinsBusy&) {
            // The next watch tries again.
        } catch (const std::exception& error) {
            if (std::exchange(last_error_, error.what()) != error.what())
                spdlog::error("{}", error.what());
        }
        watch_.expires_after(watch_interval);
        watch_.async_wait([this](const boost::system::error_code& /*error*/) { keep_watch(); });
    }

    void reload() {
        sd_notify(0, "RELOADING=1");
        try {
            load(read_wanted_(), {});
        } catch (const std::exception& error) {
            note_failed_load(error);
        }
        sd_notify(0, "READY=1");
    }

    /// Lets go of the claim under the lock, so that a directory with nothing in it is removed.
    void leave(bool detaches) {
        try {
            const Pins pins(directories_.pins, Pins::Access::create,
                            detaches ? patience::command : patience::none);
            if (detaches)
                pins.remove_all();
            claim_.reset();
        } catch (const PinsBusy&) {
            if (detaches)
                throw;
        }
    }

    void await_signal() {
        signals_.async_wait([this](const boost::system::error_code& /*error*/, int signal) {
            if (signal == SIGHUP) {
                reload();
                await_signal();
                return;
            }
            sd_notify(0, "STOPPING=1");
            subsystems_.stop();
            leave(signal != SIGUSR2);
            spdlog::info(signal == SIGUSR2 ? "exiting; the limits stay in force" : "detached");
            events_.stop();
        });
    }

    Directories directories_;
    std::function<Wanted()> read_wanted_;
    boost::asio::io_context events_;
    boost::asio::signal_set signals_{events_};
    boost::asio::steady_timer watch_{events_};
    std::optional<Descriptor> claim_;
    std::optional<std::string> revision_;
    std::shared_ptr<const Running> running_;
    Subsystems subsystems_{directories_};
    std::optional<Load> waiting_;
    OffenderLog offenders_;
    BanLog bans_;
    std::optional<ReportSocket> report_socket_;
    FloodLog floods_;
    bool is_behind_ = false; ///< The subsystems do not yet follow the rules in force.
    unsigned watches_ = 0;
    std::string last_error_;
    InterfaceWatch interfaces_;
};

} // namespace

void run_service(const Directories& directories, const std::function<Wanted()>& read_wanted,
                 const ApplyOptions& options) {
    Service(directories, read_wanted).run(options);
}

} // namespace weir
