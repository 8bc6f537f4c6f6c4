// Asks the kernel's request evaluation about a request that did not come as packets.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/network.h"
#include "datapath/engine/engine.h"

namespace weir {

struct Report {
    Network client;
    std::optional<Network> server;
    std::uint16_t port = 0;
    std::string_view head; ///< As HTTP/1.1 spells it, with the empty line.
    unsigned status = 0;   ///< The response's, if it is known already.
    bool is_early_data = false;
};

struct Refusal {
    unsigned status = 0;
    std::chrono::seconds retry_after{};
    std::string rule;
};

/// For putting a head together from text that may hold anything.
void append_request_line(std::string& head, std::string_view method, std::string_view target);
void append_header(std::string& head, std::string_view name, std::string_view value);

/// Counts the request. Returns nothing if it may pass. Any thread may call it.
std::optional<Refusal> send_report(const Engine& engine, const Report& report);

/// That of an earlier release does not.
bool takes_reports(const Engine& engine);

/// From here on reports meet this engine, whichever earlier one gave a server its descriptor.
void direct_reports_to(const Engine& engine);

} // namespace weir
