#include "forward_auth/call.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include <fmt/format.h>
#include <strings.h>

#include "config/text.h"
#include "datapath/engine/report.h"

namespace weir::forward_auth {
namespace {

constexpr std::string_view forwarded_for = "X-Forwarded-For";
constexpr std::string_view forwarded_method = "X-Forwarded-Method";
constexpr std::string_view forwarded_host = "X-Forwarded-Host";
constexpr std::string_view forwarded_uri = "X-Forwarded-Uri";

/// These describe the call itself, or go into the head in another form.
constexpr std::array<std::string_view, 7> not_copied{
    forwarded_for, forwarded_method, forwarded_host,     forwarded_uri,
    "Host",        "Content-Length", "Transfer-Encoding"};

bool is_named(const Header& header, std::string_view name) {
    return header.name.size() == name.size() &&
           strncasecmp(header.name.data(), name.data(), name.size()) == 0;
}

/// The last, because a server that adds a header puts it after any of the client's.
std::optional<std::string_view> last_value(const Head& call, std::string_view name) {
    const auto found = std::find_if(call.headers.rbegin(), call.headers.rend(),
                                    [&](const Header& each) { return is_named(each, name); });
    if (found == call.headers.rend())
        return std::nullopt;
    return found->value;
}

std::string all_values(const Head& call, std::string_view name) {
    std::string list;
    for (const Header& header : call.headers)
        if (is_named(header, name))
            list.append(list.empty() ? "" : ", ").append(header.value);
    return list;
}

std::optional<std::uint16_t> port_in(std::string_view path) {
    const auto number = path.starts_with('/') ? parse_unsigned(path.substr(1)) : std::nullopt;
    if (!number || *number == 0 || *number > UINT16_MAX)
        return std::nullopt;
    return static_cast<std::uint16_t>(*number);
}

} // namespace

ForwardedRequest request_described_by(const Head& call) {
    ForwardedRequest request;
    request.port = port_in(call.path());
    request.is_early_data = last_value(call, "Early-Data") == "1";

    const std::string addresses = all_values(call, forwarded_for);
    const std::size_t comma = addresses.rfind(',');
    const bool has_earlier = comma != std::string::npos;
    request.client = read_client_address(
        trimmed(std::string_view(addresses).substr(has_earlier ? comma + 1 : 0)));

    const auto forwarded = [&](std::string_view name, std::string_view guess) {
        const auto value = last_value(call, name);
        if (!value)
            request.missing_header = name;
        return value && !value->empty() ? *value : guess;
    };
    std::string& head = request.head;
    const std::string_view method = forwarded(forwarded_method, call.method);
    append_request_line(head, method, forwarded(forwarded_uri, "/"));
    append_header(head, "Host", forwarded(forwarded_host, last_value(call, "Host").value_or("")));
    // Before the rest, since a long head is cut.
    if (has_earlier)
        append_header(head, forwarded_for, std::string_view(addresses).substr(0, comma));
    for (const Header& header : call.headers)
        if (std::ranges::none_of(not_copied, [&](auto name) { return is_named(header, name); }))
            append_header(head, header.name, header.value);
    head += "\r\n";
    return request;
}

} // namespace weir::forward_auth
