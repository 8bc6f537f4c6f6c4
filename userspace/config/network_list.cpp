#include "config/network_list.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include "config/config.h"
#include "config/errors.h"
#include "config/table_reader.h"
#include "config/text.h"

namespace weir {
namespace {

constexpr std::string_view separators = " \t,";

/// Takes the next word off the text.
std::string_view take_word(std::string_view& text, std::string_view ends) {
    text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
    const std::string_view word = text.substr(0, text.find_first_of(ends));
    text.remove_prefix(word.size());
    return word;
}

bool take_dash(std::string_view& text) {
    for (const std::string_view dash : {"-", "\u2013", "\u2014", "..", "to "})
        if (text.starts_with(dash)) {
            text.remove_prefix(dash.size());
            return true;
        }
    return false;
}

bool is_range(const Network& first, const Network& last) {
    return first.is_address() && last.is_address() && first.family == last.family && first <= last;
}

Network last_address_of(Network network) {
    for (; !network.is_address(); network.length++)
        network.bytes[network.length / 8] |= static_cast<std::uint8_t>(0x80U >> network.length % 8);
    return network;
}

void add_range(Network first, const Network& last, std::vector<Network>& networks) {
    while (true) {
        Network block = first;
        while (block.length > 0) {
            const Network wider = block.widened_to(block.length - 1);
            if (wider.bytes != first.bytes || last_address_of(wider) > last)
                break;
            block = wider;
        }
        networks.push_back(block);
        first = last_address_of(block);
        if (first == last)
            return;
        for (std::size_t byte = first.length / 8; byte > 0 && ++first.bytes[byte - 1] == 0;)
            byte--;
    }
}

/// Returns whether the line could be read.
bool add_line(std::string_view line, std::vector<Network>& networks) {
    std::string_view rest = trimmed(line.substr(0, line.find_first_of("#;")));
    if (rest.empty())
        return true;
    const auto first = read_any_network(take_word(rest, " \t,-"));
    rest = trimmed(rest);
    const bool has_dash = take_dash(rest);
    const std::string_view next = take_word(rest, separators);
    const auto second = read_any_network(next);
    // A second address is no remark, and nor is what only fails to be one, or to be a length.
    const bool is_remark =
        !second &&
        !(next.starts_with('/') &&
          next.find_first_not_of("0123456789", 1) == std::string_view::npos) &&
        !(has_dash && is_made_of(next, ".:") && next.find_first_of("0123456789") == 0 &&
          (rest.empty() || next.find_first_of(".:") != std::string_view::npos));
    if (first && is_remark)
        networks.push_back(first->widened_to(first->length).unmapped());
    else if (first && second && has_dash && is_range(first->unmapped(), second->unmapped()))
        add_range(first->unmapped(), second->unmapped(), networks);
    else
        return false;
    return true;
}

} // namespace

std::vector<Network> parse_network_list(std::string_view text, const std::string& source) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        throw UsageError(fmt::format("{} is saved as UTF-16; save it as UTF-8", escaped(source)));
    const char line_end = line_end_of(text);
    std::vector<Network> networks;
    for (std::size_t number = 1; !text.empty(); number++) {
        const std::string_view line = take_until(text, line_end);
        if (!add_line(without_byte_order_mark(line), networks))
            throw UsageError(
                fmt::format("{}:{}: {} is not a network; write one on each line, like 192.0.2.7, "
                            "192.0.2.0/24 or 192.0.2.10-192.0.2.20",
                            escaped(source), number, quote(trimmed(line))));
        // Repeats are allowed for.
        if (networks.size() > 8 * limits::networks)
            throw UsageError(fmt::format("{} holds more than the limit of {} networks",
                                         escaped(source), limits::networks));
    }
    std::ranges::sort(networks);
    networks.erase(std::unique(networks.begin(), networks.end()), networks.end());
    return networks;
}

const std::vector<Network>& NetworkLists::networks_in(const std::string& file) {
    if (!files_.contains(file)) {
        const std::string text = read_file(file, limits::file_mebibytes);
        const auto& listed = files_[file] = parse_network_list(text, file);
        if (listed.empty() && text.find_first_of("#;") == std::string::npos)
            blank_files_.insert(file);
    }
    return files_.at(file);
}

void NetworkLists::read(const TableReader& reader, std::string_view key,
                        std::vector<Network>& networks, IfEmpty if_empty) {
    bool names_file = false;
    const auto add = [&](const std::vector<Network>& more) {
        total_ += more.size();
        if (total_ > limits::networks)
            throw UsageError(
                fmt::format("the lists hold {} networks so far, and the limit is {} in "
                            "all; merge neighbours, or name a file in fewer rules",
                            total_, limits::networks));
        networks.insert(networks.end(), more.begin(), more.end());
    };
    reader.for_each(key, [&](const toml::node& node) {
        const std::string text = as_text(node);
        if (!text.starts_with(list_file_prefix))
            return add({parse_network(text)});
        names_file = true;
        const std::string file =
            file_named_at(node, trimmed(std::string_view(text).substr(list_file_prefix.size())));
        add(networks_in(file));
        if (if_empty == IfEmpty::refuses_clients && blank_files_.contains(file))
            throw UsageError(fmt::format("{} is empty, as after a failed download; fetch it again, "
                                         "or if that is meant, put a # comment in it",
                                         quote(file)));
    });
    if (if_empty != IfEmpty::matches_nothing || !reader.has(key) || !networks.empty())
        return;
    if (!names_file)
        reader.fail(key,
                    "the list is empty, so nothing would match; add a value or remove the key");
    // A rule with no list would cover everybody. No packet has this address (RFC 6666).
    add({parse_network("100::")});
}

} // namespace weir
