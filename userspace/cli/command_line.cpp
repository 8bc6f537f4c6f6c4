#include <exception>
#include <string>
#include <string_view>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/commands.h"
#include "config/config.h"
#include "config/errors.h"
#include "config/text.h"

namespace weir {
namespace {

enum ExitStatus { done = 0, failed = 1, bad_usage = 2, nothing_attached = 3 };

/// Builds one subcommand.
class Command {
  public:
    Command(CLI::App& parent, Arguments& arguments, const char* name, const char* summary,
            void (*action)(const Arguments&))
        : app_(*parent.add_subcommand(name, summary)), arguments_(arguments) {
        app_.callback([&arguments, action] { action(arguments); });
    }

    Command& subject(const char* name, const char* help) {
        app_.add_option(name, arguments_.subject, help)->required()->type_name("");
        return *this;
    }

    Command& flag(const char* name, bool Arguments::*field, const char* help) {
        app_.add_flag(name, arguments_.*field, help);
        return *this;
    }

    Command& text(const char* name, const char* value, std::string Arguments::*field,
                  const char* help) {
        // An unset shell variable must not quietly select the default.
        const auto not_empty = [](const std::string& text) {
            return text.empty() ? "the value is empty" : "";
        };
        app_.add_option(name, arguments_.*field, help)->type_name(value)->check(not_empty);
        return *this;
    }

    Command& json() { return flag("--json", &Arguments::json, "Print JSON"); }
    Command& file() {
        return text("-c,--config", "FILE", &Arguments::file,
                    "The configuration; /etc/weir/weir.toml if there are no rule flags");
    }

    Command& top() {
        app_.add_option("--top", arguments_.top,
                        "How many of each rule's busiest keys to show (default 10)")
            ->type_name("N")
            ->check(CLI::Range(0, static_cast<int>(limits::capacity)).description(""));
        return *this;
    }

    Command& threshold() {
        rule_flag("--limit", "limit", "N", "How many pass in a window");
        rule_flag("--window", "window", "TIME", "10ms to 30d; a bare number is seconds");
        return *this;
    }

    Command& rules() {
        file();
        repeatable(
            rule_flag("-i,--interface", "interfaces", "NAME", "Where to attach; repeatable"));
        repeatable(rule_flag("--port", "ports", "PORT", "A destination port or range; repeatable"));
        repeatable(rule_flag("--reported-port", "reported_ports", "PORT",
                             "A port whose requests the web server reports; repeatable"));
        threshold();
        rule_flag("--count", "count", "UNIT",
                  "requests, connections, open_connections, packets or bytes");
        rule_flag("--protocol", "protocol", "NAME", "tcp, udp or icmp");
        rule_flag("--action", "action", "NAME", "reject, drop or observe");
        repeatable(
            rule_flag("--allow", "allow", "CIDR", "A network that is never counted; repeatable"));
        repeatable(
            rule_flag("--deny", "deny", "CIDR", "A network that is always dropped; repeatable"));
        rule_flag("--xdp-mode", "xdp_mode", "MODE", "auto, native or generic");
        return *this;
    }

    Command& force() {
        return flag("--force", &Arguments::force,
                    "Go ahead even if it could drop this SSH connection");
    }

    Command& overrides() {
        return flag("--replace", &Arguments::replace,
                    "Let flags overwrite rules that came from a file")
            .force();
    }

    Command& networks() {
        app_.add_option("CIDR", arguments_.subjects, "Addresses or networks")->type_name("");
        app_.add_option("--file", arguments_.list_files,
                        "A list of them, or - for standard input; repeatable")
            ->type_name("PATH")
            ->allow_extra_args(false);
        return text("--by", "OWNER", &Arguments::owner, "Whose it is; each owner has its own")
            .json();
    }

    Command& recordings() {
        app_.add_option("FILE", arguments_.subjects,
                        "Access logs or captures, plain or gzip, or - for standard input")
            ->required()
            ->type_name("");
        return *this;
    }

    Command& fleet() {
        app_.add_option("--redis", arguments_.redis,
                        "Its URL; else WEIR_REDIS, or [fleet] in the file")
            ->envname("WEIR_REDIS")
            ->type_name("URL");
        return text("--ca", "FILE", &Arguments::ca,
                    "The certificates to trust for rediss://; else the file's, or the system's")
            .file()
            .json();
    }

    Command& rollout() {
        return fleet().text("--wait", "TIME", &Arguments::duration,
                            "How long gateways have to confirm (default 5s)");
    }

    Command& note() {
        app_.add_option("--note", arguments_.note, "Kept with the release")->type_name("TEXT");
        return *this;
    }

    Command& keys() {
        app_.add_option("ADDR", arguments_.subject, "An address, or a network")->type_name("");
        app_.add_option("--key", arguments_.keys,
                        "A key as stats prints it, or once for each of its parts, their values")
            ->type_name("VALUE")
            ->allow_extra_args(false);
        return text("--rule", "NAME", &Arguments::rule, "The rule that has the key");
    }

    Command& duration() {
        app_.add_option("--for", arguments_.duration, "How long, or forever (also -1)")
            ->type_name("TIME")
            ->required();
        return *this;
    }

  private:
    // Kept as text, so that flags and files go through the same checks.
    CLI::Option* rule_flag(const char* name, const std::string& key, const char* value,
                           const char* help) {
        const auto store = [&flags = arguments_.rule_flags, key](const CLI::results_t& values) {
            flags[key] = values;
            return true;
        };
        return app_.add_option(name, store, help)->type_name(value)->group("Rule flags");
    }

    static void repeatable(CLI::Option* option) {
        option->delimiter(',')->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }

    CLI::App& app_;
    Arguments& arguments_;
};

void add_commands(CLI::App& app, Arguments& arguments) {
    const auto command = [&](const char* name, void (*action)(const Arguments&),
                             const char* summary) {
        return Command(app, arguments, name, summary, action);
    };
    command("apply", apply_command, "Attach, or swap the rules, and return")
        .rules()
        .overrides()
        .json();
    command("run", run_command, "Apply, and stay in the foreground; detach when stopped")
        .rules()
        .overrides();
    command("set", set_command, "Change a running rule's threshold until the next apply")
        .subject("RULE", "Its name")
        .threshold()
        .force();
    command("check", check_command, "Validate, and show what apply would change").rules().json();
    command("detach", detach_command, "Remove all that weir attached");
    command("status", status_command, "Show interfaces, rules and problems").json();
    command("stats", stats_command, "Show counters and the busiest keys")
        .json()
        .top()
        .flag("--prometheus", &Arguments::prometheus, "Print Prometheus's text format")
        .text("--source", "CIDR", &Arguments::source,
              "Show every rule's view of an address or a network")
        .flag("--watch", &Arguments::watch, "Show a live view; q quits");
    command("reset", reset_command, "Forget counts and penalties").keys();
    command("ban", ban_command, "Drop networks for a time, on the ports that rules cover")
        .networks()
        .duration()
        .force();
    command("allow", allow_command, "Exempt networks for a time").networks().duration();
    command("clear", clear_command, "End bans and exemptions; with only --by, all of that owner's")
        .networks();
    command("replay", replay_command, "Try rules on access logs or captures, attached to nothing")
        .recordings()
        .rules()
        .json()
        .top();
}

void add_fleet_commands(CLI::App& app, Arguments& arguments) {
    CLI::App& fleet = *app.add_subcommand("fleet", "Release rules to many gateways, through Redis")
                           ->require_subcommand(1);
    Command(fleet, arguments, "release", "Publish the file's rules, and wait for the gateways",
            fleet_release_command)
        .rollout()
        .text("--nodes", "A,B", &Arguments::nodes, "Stage it on these gateways only")
        .flag("--dry-run", &Arguments::dry_run,
              "Validate, show the difference, and publish nothing")
        .note();
    Command(fleet, arguments, "promote", "Give the staged release to all", fleet_promote_command)
        .rollout();
    Command(fleet, arguments, "rollback", "Go back to an earlier release", fleet_rollback_command)
        .rollout()
        .text("--to", "N", &Arguments::release, "Its number; else the one before");
    Command(fleet, arguments, "status", "List gateways and releases", fleet_status_command).fleet();
}

int report(std::string_view message, ExitStatus status) {
    fmt::print(stderr, "weir: {}\n", for_terminal(message));
    return status;
}

} // namespace

int run_command_line(int argc, const char* const* argv) {
    Arguments arguments;
    CLI::App app("Limits each source's requests, connections, packets or bytes, in XDP.", "weir");
    app.set_version_flag("--version", "weir " WEIR_VERSION);
    app.fallthrough()->require_subcommand(0, 1);
    app.add_option("--pin-dir", arguments.directories.pins,
                   "Where programs and maps are pinned (default /sys/fs/bpf/weir)")
        ->envname("WEIR_PIN_DIR")
        ->type_name("DIR");
    app.add_option("--state-dir", arguments.directories.state,
                   "Where state that outlives a reboot is kept (default /var/lib/weir)")
        ->envname("WEIR_STATE_DIR")
        ->type_name("DIR");
    add_commands(app, arguments);
    add_fleet_commands(app, arguments);
    try {
        app.parse(argc, argv);
        return app.get_subcommands().empty() ? report("name a command\n\n" + app.help(), bad_usage)
                                             : done;
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        const std::vector<std::string> unknown = app.remaining();
        if (app.get_subcommands().empty() && !unknown.empty() && !unknown.front().starts_with('-'))
            return report(fmt::format("there is no command {}\n\n{}",
                                      quote(without_redis_url(unknown.front())), app.help()),
                          bad_usage);
        return report(escaped(without_redis_url(error.what())) +
                          "; --help lists the commands and their flags",
                      bad_usage);
    } catch (const UsageError& error) {
        return report(error.what(), bad_usage);
    } catch (const NotAttached& error) {
        return report(error.what(), nothing_attached);
    } catch (const std::exception& error) {
        return report(error.what(), failed);
    }
}

} // namespace weir
