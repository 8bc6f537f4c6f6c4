#include "service/subsystems.h"

#include <exception>
#include <tuple>

#include <spdlog/spdlog.h>

#include "config/errors.h"
#include "datapath/engine/engine.h"
#include "report/prometheus.h"
#include "report/status.h"
#include "service/requirements.h"
#include "service/try_each.h"

namespace weir {
namespace {

/// Null if there are none, or they cannot be read: applying the new ones says why.
std::shared_ptr<const Running> rules_in_force(const Directories& directories) {
    try {
        return std::make_shared<const Running>(
            Pins(directories.pins, Pins::Access::read, patience::none).running());
    } catch (const std::exception&) {
        return nullptr;
    }
}

} // namespace

Subsystems::Prepared Subsystems::prepare(const Config& config) {
    require_usable_files(config);
    Prepared prepared{std::make_shared<const Assets>(config.responder), nullptr,
                      forward_auth_.prepare(config.forward_auth,
                                            [this] { return rules_in_force(directories_); })};
    if (!config.metrics || (metrics_ && metrics_->endpoint() == config.metrics))
        return prepared;
    // On the same port the old listener may be in the new one's way, so only the address is tried.
    if (metrics_ && metrics_->endpoint().port == config.metrics->port)
        std::ignore = serve_metrics({config.metrics->address, 0});
    else
        prepared.metrics = serve_metrics(*config.metrics);
    return prepared;
}

std::unique_ptr<MetricsServer> Subsystems::serve_metrics(const Endpoint& endpoint) const {
    return std::make_unique<MetricsServer>(endpoint, [directories = directories_] {
        return to_prometheus(read_brief_status(directories, 0));
    });
}

void Subsystems::follow(const std::shared_ptr<const Running>& running, Prepared prepared) {
    forward_auth_.follow(running);
    const Config none;
    const Config& config = running ? running->manifest.config : none;
    try_each({[&] {
                  if (running)
                      forward_auth_.configure(running, std::move(prepared.forward_auth));
              },
              [&] { follow_fleet(config); },
              [&] { follow_responder(running, config, std::move(prepared.assets)); },
              [&] { follow_metrics(config, std::move(prepared.metrics)); }});
}

void Subsystems::follow_fleet(const Config& config) {
    if (fleet_ && fleet_->config() != config.fleet)
        fleet_.reset();
    if (config.fleet && !fleet_)
        fleet_.emplace(directories_, *config.fleet);
}

void Subsystems::follow_responder(const std::shared_ptr<const Running>& running,
                                  const Config& config, std::shared_ptr<const Assets> assets) {
    if (!assets)
        assets = std::make_shared<const Assets>(config.responder);
    tried_files_ = assets->fingerprint();
    if (!config.responder.is_wanted())
        responder_.reset();
    else if (responder_)
        responder_->follow({running, &running->engine}, assets);
    else
        responder_.emplace(std::shared_ptr<const Engine>(running, &running->engine), assets);
}

void Subsystems::follow_metrics(const Config& config, std::unique_ptr<MetricsServer> prepared) {
    if (metrics_ && metrics_->endpoint() == config.metrics)
        return;
    // The old listener stays until the new one is there, unless it is in the way.
    if (metrics_ && config.metrics && metrics_->endpoint().port == config.metrics->port)
        metrics_.reset();
    metrics_ = config.metrics && !prepared ? serve_metrics(*config.metrics) : std::move(prepared);
}

void Subsystems::renew_assets(const std::shared_ptr<const Running>& running) {
    if (!responder_ || !running)
        return;
    const ResponderConfig& config = running->manifest.config.responder;
    if (const std::string files = fingerprint_of_files(config);
        std::exchange(tried_files_, files) == files)
        return;
    try {
        responder_->follow({running, &running->engine}, std::make_shared<const Assets>(config));
        spdlog::info("the responder has read its changed files");
    } catch (const UsageError& error) {
        spdlog::warn("the responder keeps its earlier files: {}", error.what());
    }
}

void Subsystems::stop() {
    fleet_.reset();
    responder_.reset();
    metrics_.reset();
}

} // namespace weir
