#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

/// In quotes, escaped and shortened, so that it can stand in a message whatever it holds.
std::string quote(std::string_view text);

/// Cut off where a Redis URL begins, since the rest may hold a password. `quote` does this too.
std::string without_redis_url(std::string_view text);

/// With every byte outside printable ASCII as `\xNN`.
std::string escaped(std::string_view text);

/// With only control characters escaped, for text that people wrote.
std::string printable(std::string_view text);
/// Escapes what is not UTF-8, and characters beyond ASCII that control a terminal or reorder text.
std::string for_terminal(std::string_view text);
/// Of ASCII's.
bool has_control_character(std::string_view text);

/// No parts if the text is empty.
std::vector<std::string> split(std::string_view text, char separator);

/// Takes what comes before the separator, or all, off the text, and the separator with it.
std::string_view take_until(std::string_view& text, char separator);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
/// A line feed, unless the text has carriage returns alone.
char line_end_of(std::string_view text);

/// A `%` that begins no escape stands for itself.
std::string percent_decoded(std::string_view text);

/// Nothing unless all of `text` is decimal digits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// Throws UsageError if the file cannot be read or holds more than `most_mebibytes`.
std::string read_file(const std::filesystem::path& path, std::size_t most_mebibytes);

/// As read_file, and "-" is standard input.
std::string read_input(const std::string& name, std::size_t most_mebibytes);

/// Whether the text is one or more letters, digits and marks of this punctuation.
bool is_made_of(std::string_view text, std::string_view punctuation);

} // namespace weir
