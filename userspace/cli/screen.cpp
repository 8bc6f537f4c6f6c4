#include "cli/screen.h"
#include "config/text.h"

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include <fmt/format.h>

#define NCURSES_NOMACROS
#include <curses.h>

namespace weir {
namespace {

constexpr short alarm_colours = 1;

screen* open_terminal() {
    std::setlocale(LC_CTYPE, "");
    screen* terminal = newterm(nullptr, stdout, stdin);
    if (terminal == nullptr)
        throw std::runtime_error("this kind of terminal is not known; set TERM, as to xterm");
    return terminal;
}

chtype attributes_of(ScreenLine::Style style) {
    switch (style) {
    case ScreenLine::Style::title:
        return A_REVERSE;
    case ScreenLine::Style::heading:
        return A_BOLD;
    case ScreenLine::Style::alarm:
        return static_cast<chtype>(COLOR_PAIR(alarm_colours));
    case ScreenLine::Style::plain:
        break;
    }
    return A_NORMAL;
}

} // namespace

Screen::Screen() : terminal_(open_terminal()) {
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    start_color();
    use_default_colors();
    init_pair(alarm_colours, COLOR_RED, -1);
}

Screen::~Screen() {
    endwin();
    delscreen(terminal_);
}

std::size_t Screen::width() { return static_cast<std::size_t>(COLS); }

std::size_t Screen::height() { return static_cast<std::size_t>(LINES); }

void Screen::draw(const std::vector<ScreenLine>& lines) {
    werase(stdscr);
    for (std::size_t row = 0; row < std::min(lines.size(), height()); row++) {
        wattrset(stdscr, static_cast<int>(attributes_of(lines[row].style)));
        mvwaddstr(stdscr, static_cast<int>(row), 0,
                  fmt::format("{0:{1}.{1}}", for_terminal(lines[row].text), width()).c_str());
    }
    wrefresh(stdscr);
}

bool Screen::wait(std::chrono::milliseconds longest) {
    const auto end = std::chrono::steady_clock::now() + longest;
    wtimeout(stdscr, static_cast<int>(longest.count()));
    const int key = wgetch(stdscr);
    // With no input to read, it returns at once.
    if (key == ERR)
        std::this_thread::sleep_until(end);
    return key == 'q' || key == 'Q';
}

} // namespace weir
