#include "forward_auth/evaluate.h"

#include <exception>

#include "config/text.h"

namespace weir::forward_auth {

std::optional<Refusal> evaluate(const Head& call, const Running* running, Warnings& warnings) {
    if (running == nullptr) {
        warnings.log(Trouble::no_rules, "requests pass uncounted while no rules are in force");
        return std::nullopt;
    }
    const ForwardedRequest request = request_described_by(call);
    if (!request.port) {
        warnings.log(Trouble::no_port,
                     "requests pass uncounted, because the path {} names no port; have the web "
                     "server ask for a path like /443",
                     quote(call.path()));
        return std::nullopt;
    }
    if (!request.client) {
        warnings.log(Trouble::no_client,
                     "requests pass uncounted, because X-Forwarded-For does not end with an "
                     "address; have the web server put its client's there");
        return std::nullopt;
    }
    // The kernel decides even so: its rules may be newer than `running`.
    if (!any_contains(running->manifest.config.policy.reported_ports, *request.port))
        warnings.log(Trouble::port_not_reported,
                     "requests pass uncounted, because port {} is not in `reported_ports`; add it",
                     *request.port);
    if (request.missing_header)
        warnings.log(Trouble::missing_header,
                     "a call has no {}, so rules that depend on it may miss the request; have the "
                     "web server set it",
                     *request.missing_header);
    if (call.has_body)
        warnings.log(Trouble::body, "a call has a body, which weir ignores and which costs a new "
                                    "connection; have the web server send the head alone");
    try {
        return send_report(running->engine, {.client = *request.client,
                                             .server = std::nullopt,
                                             .port = *request.port,
                                             .head = request.head,
                                             .is_early_data = request.is_early_data});
    } catch (const std::exception& error) {
        warnings.log(Trouble::report_failed, "requests pass uncounted: {}", error.what());
        return std::nullopt;
    }
}

} // namespace weir::forward_auth
