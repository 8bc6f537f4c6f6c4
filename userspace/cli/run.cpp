#include <cstdlib>
#include <memory>

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "cli/commands.h"
#include "config/text.h"
#include "datapath/sys/open_files.h"
#include "service/service.h"

namespace weir {

namespace {

class Message : public spdlog::custom_flag_formatter {
    void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
                spdlog::memory_buf_t& line) override {
        line.append(for_terminal({message.payload.data(), message.payload.size()}));
    }
    [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
        return std::make_unique<Message>();
    }
};

} // namespace

void run_command(const Arguments& arguments) {
    spdlog::set_default_logger(spdlog::stderr_logger_mt("weir"));
    auto formatter = std::make_unique<spdlog::pattern_formatter>();
    // The journal adds the time and the name itself.
    formatter->add_flag<Message>('v').set_pattern(
        std::getenv("JOURNAL_STREAM") != nullptr ? "%l: %v" : "weir: %l: %v");
    spdlog::set_formatter(std::move(formatter));
    // The unit sets the limit, and forbids the call.
    if (std::getenv("NOTIFY_SOCKET") == nullptr)
        allow_many_files();
    run_service(
        arguments.directories, [&] { return read_wanted(arguments); }, apply_options(arguments));
}

} // namespace weir
