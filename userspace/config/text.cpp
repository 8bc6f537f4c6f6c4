#include "config/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <system_error>

#include <fmt/format.h>

#include "config/errors.h"

namespace weir {

std::string without_redis_url(std::string_view text) {
    const std::string lower = lower_case(text);
    const std::size_t url =
        std::min({lower.find("redis:"), lower.find("rediss:"), lower.find("tcp:")});
    const std::size_t setting = lower.starts_with("redis") ? lower.find('=') : std::string::npos;
    const std::size_t cut = std::min(url, setting);
    return cut == std::string::npos ? std::string(text) : std::string(text.substr(0, cut)) + "...";
}

std::string quote(std::string_view text) {
    constexpr std::size_t longest = 200;
    return fmt::format("\"{}{}\"", escaped(without_redis_url(text.substr(0, longest))),
                       text.size() > longest ? "..." : "");
}

std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : text) {
        if (c >= ' ' && c <= '~' && c != '\\')
            result += c;
        else
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return result;
}

std::string printable(std::string_view text) {
    std::string result;
    for (const char c : text)
        result +=
            std::iscntrl(static_cast<unsigned char>(c)) != 0 ? escaped({&c, 1}) : std::string(1, c);
    return for_terminal(result);
}

std::string for_terminal(std::string_view text) {
    const auto is_ascii = [](unsigned char c) { return c < 0x80; };
    std::string result;
    for (const auto* at = text.begin(); at != text.end();) {
        const auto* const run = std::find_if_not(at, text.end(), is_ascii);
        result.append(at, run);
        at = std::find_if(run, text.end(), is_ascii);
        const std::string quoted = fmt::format("{:?}", std::string_view(run, at));
        result.append(quoted, 1, quoted.size() - 2);
    }
    return result;
}

bool has_control_character(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; });
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (std::size_t start = 0; !text.empty() && start <= text.size();
         start += parts.back().size() + 1)
        parts.emplace_back(text.substr(start, text.find(separator, start) - start));
    return parts;
}

std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

std::string lower_case(std::string_view text) {
    std::string result(text);
    std::transform(result.begin(), result.end(), result.begin(),
                   [](unsigned char c) { return std::tolower(c); });
    return result;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

char line_end_of(std::string_view text) {
    constexpr auto none = std::string_view::npos;
    return text.find('\n') == none && text.find('\r') != none ? '\r' : '\n';
}

std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string percent_decoded(std::string_view text) {
    std::string result;
    for (const char* at = text.begin(); at != text.end(); at++) {
        std::uint8_t byte = 0;
        const bool is_escape = *at == '%' && text.end() - at > 2 &&
                               std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3;
        result += is_escape ? static_cast<char>(byte) : *at;
        at += is_escape ? 2 : 0;
    }
    return result;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

namespace {

/// Closes the file. A null one could not be opened.
std::string read_whole(std::FILE* opened, const std::filesystem::path& path,
                       std::size_t most_mebibytes) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(opened, std::fclose);
    std::string content;
    std::array<char, 65536> block{};
    while (const std::size_t bytes =
               file ? std::fread(block.data(), 1, block.size(), file.get()) : 0) {
        content.append(block.data(), bytes);
        if (content.size() > most_mebibytes << 20)
            throw UsageError(fmt::format("{} is larger than the limit of {} MiB",
                                         quote(path.native()), most_mebibytes));
    }
    if (!file || std::ferror(file.get()) != 0)
        throw UsageError(fmt::format("cannot read {}: {}", quote(path.native()),
                                     std::generic_category().message(errno)));
    return content;
}

} // namespace

std::string read_file(const std::filesystem::path& path, std::size_t most_mebibytes) {
    return read_whole(std::fopen(path.c_str(), "rbe"), path, most_mebibytes);
}

std::string read_input(const std::string& name, std::size_t most_mebibytes) {
    return name == "-" ? read_whole(stdin, name, most_mebibytes) : read_file(name, most_mebibytes);
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
    return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
        return std::isalnum(c) != 0 ||
               punctuation.find(static_cast<char>(c)) != std::string_view::npos;
    });
}

} // namespace weir
