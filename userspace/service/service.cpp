#include "service/service.h"

#include <csignal>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <spdlog/spdlog.h>

#include "config/errors.h"
#include "responder/responder.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds watch_interval{200};

class Service {
  public:
    Service(Directories directories, std::function<Wanted()> read_wanted)
        : directories_(std::move(directories)), read_wanted_(std::move(read_wanted)) {
        for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR2})
            signals_.add(signal);
    }

    void run(ApplyOptions options) {
        load(options);
        await_signal();
        keep_watch();
        events_.run();
    }

  private:
    void load(ApplyOptions options) {
        const Wanted wanted = read_wanted_();
        auto assets = std::make_shared<const Assets>(wanted.config.responder);
        const Pins pins(directories_.pins, Pins::Access::create);
        std::optional<Descriptor> claim = claim_ ? std::nullopt : pins.claim_service();
        if (!claim && !claim_)
            throw std::runtime_error("`weir run` is already running here; change its rules with "
                                     "`weir apply`, or stop it first");
        const Change change = apply(pins, wanted.config, wanted.origin, options);
        if (claim)
            claim_ = std::move(claim);
        follow(pins, std::move(assets));
        for (const std::string& line : change.differences)
            spdlog::info("{}", line);
        for (const Attachment& each : change.attachments)
            spdlog::info("limiting on {} in {} mode: {}", each.interface, name_of(each.mode),
                         each.reason);
        for (const std::string& caution : cautions(wanted.config))
            spdlog::warn("{}", caution);
    }

    /// Brings what this process hosts in line with the rules in force. Reads the assets if need be.
    void follow(const Pins& pins, std::shared_ptr<const Assets> assets = nullptr) {
        revision_ = pins.revision();
        std::optional<Running> running = pins.find_running();
        if (!running || !running->manifest.config.responder.is_wanted()) {
            responder_.reset();
            return;
        }
        const auto engine = std::make_shared<const Engine>(std::move(running->engine));
        if (!assets)
            assets = std::make_shared<const Assets>(running->manifest.config.responder);
        if (responder_)
            responder_->follow(engine, assets);
        else
            responder_.emplace(engine, assets);
    }

    // Other commands change the rules without this process.
    void keep_watch() {
        try {
            const Pins pins(directories_.pins, Pins::Access::read);
            if (pins.revision() != revision_)
                follow(pins);
        } catch (const std::exception& error) {
            spdlog::error("{}", error.what());
        }
        watch_.expires_after(watch_interval);
        watch_.async_wait([this](const boost::system::error_code& /*error*/) { keep_watch(); });
    }

    void reload() {
        try {
            load({});
        } catch (const std::exception& error) {
            spdlog::error("the rules stay as they were: {}", error.what());
        }
    }

    void detach() {
        const Pins pins(directories_.pins, Pins::Access::create);
        pins.remove_all();
        claim_.reset();
        spdlog::info("detached");
    }

    void await_signal() {
        signals_.async_wait([this](const boost::system::error_code& /*error*/, int signal) {
            if (signal == SIGHUP) {
                reload();
                await_signal();
                return;
            }
            if (signal == SIGUSR2)
                spdlog::info("exiting; the limits stay in force");
            else
                detach();
            events_.stop();
        });
    }

    Directories directories_;
    std::function<Wanted()> read_wanted_;
    boost::asio::io_context events_;
    boost::asio::signal_set signals_{events_};
    boost::asio::steady_timer watch_{events_};
    std::optional<Descriptor> claim_;
    std::optional<std::uint64_t> revision_;
    std::optional<Responder> responder_;
};

} // namespace

void run_service(const Directories& directories, const std::function<Wanted()>& read_wanted,
                 ApplyOptions options) {
    Service(directories, read_wanted).run(options);
}

} // namespace weir
