#include "service/service.h"

#include <csignal>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <spdlog/spdlog.h>

namespace weir {
namespace {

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
        events_.run();
    }

  private:
    void load(ApplyOptions options) {
        const Wanted wanted = read_wanted_();
        const Pins pins(directories_.pins, Pins::Access::create);
        std::optional<Descriptor> claim = claim_ ? std::nullopt : pins.claim_service();
        if (!claim && !claim_)
            throw std::runtime_error("`weir run` is already running here; change its rules with "
                                     "`weir apply`, or stop it first");
        const Change change = apply(pins, wanted.config, wanted.origin, options);
        if (claim)
            claim_ = std::move(claim);
        for (const std::string& line : change.differences)
            spdlog::info("{}", line);
        for (const Attachment& each : change.attachments)
            spdlog::info("limiting on {} in {} mode: {}", each.interface, name_of(each.mode),
                         each.reason);
        for (const std::string& caution : cautions(wanted.config))
            spdlog::warn("{}", caution);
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
    std::optional<Descriptor> claim_;
};

} // namespace

void run_service(const Directories& directories, const std::function<Wanted()>& read_wanted,
                 ApplyOptions options) {
    Service(directories, read_wanted).run(options);
}

} // namespace weir
