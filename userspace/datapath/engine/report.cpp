#include "datapath/engine/report.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fmt/format.h>
#include <vector>

#include "datapath/engine/control.h"
#include "datapath/engine/names.h"
#include "datapath/sys/map.h"
#include "weir/layout.h"
#include "weir/report.h"

namespace weir {
namespace {

weir_address as_ipv6(const Network& address) {
    auto bytes = address.bytes;
    if (address.family == Family::ipv4) {
        bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
        std::copy_n(address.bytes.begin(), 4, bytes.end() - 4);
    }
    return std::bit_cast<weir_address>(bytes);
}

/// A blank would end the word.
void append_word(std::string& line, std::string_view word) {
    for (const char each : word) {
        if (static_cast<unsigned char>(each) > ' ')
            line += each;
        else
            line += fmt::format("%{:02X}", static_cast<unsigned>(each));
    }
}

} // namespace

void append_request_line(std::string& head, std::string_view method, std::string_view target) {
    append_word(head, method);
    head += ' ';
    append_word(head, target);
    head += " HTTP/1.1\r\n";
}

void append_header(std::string& head, std::string_view name, std::string_view value) {
    const std::size_t start = head.size();
    head.append(name).append(": ").append(value);
    for (std::size_t at = head.find('\n', start); at != std::string::npos; at = head.find('\n', at))
        head[at] = ' ';
    head += "\r\n";
}

std::optional<Refusal> send_report(const Engine& engine, const Report& report) {
    const std::string_view head = report.head.substr(0, WEIR_MAX_REPORTED_HEAD);
    weir_report fields{};
    fields.format = WEIR_REPORT_FORMAT;
    fields.port = report.port;
    fields.status = static_cast<std::uint16_t>(report.status);
    fields.flags = head.size() < report.head.size() ? WEIR_REPORT_HEAD_CUT : 0;
    if (report.is_early_data)
        fields.flags |= WEIR_REPORT_EARLY_DATA;
    fields.client = as_ipv6(report.client);
    fields.server = report.server ? as_ipv6(*report.server) : weir_address{};

    std::vector<std::uint8_t> frame(sizeof(fields) + head.size());
    std::memcpy(frame.data(), &fields, sizeof(fields));
    std::ranges::copy(head, frame.begin() + sizeof(fields));
    std::vector<std::uint8_t> answer;
    test_run(engine[programs::report], frame, &answer);
    std::memcpy(&fields, answer.data(), sizeof(fields));
    if (fields.answer != WEIR_REPORT_REFUSE)
        return std::nullopt;
    return Refusal{fields.status, std::chrono::seconds(fields.retry_after_s), fields.rule};
}

bool takes_reports(const Engine& engine) { return engine.understands(maps::report_takers.name); }

void direct_reports_to(const Engine& engine) {
    if (takes_reports(engine))
        engine[maps::report_takers].store(only, engine[programs::answer]);
}

} // namespace weir
