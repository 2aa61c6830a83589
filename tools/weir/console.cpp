#include "console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <system_error>
#include <weir/error.hpp>

namespace weir::cli {
namespace {

struct Console {
  Console() { logger.set_pattern("%^%l:%$ %v"); }

  void erase_status() {
    if (shows_status) std::fputs("\r\x1b[K", stderr);
    shows_status = false;
  }

  std::mutex mutex;
  spdlog::logger logger{"weir", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  bool shows_status = false;
};

Console& console() {
  static Console instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  if (level == LogLevel::debug) return spdlog::level::debug;
  return level == LogLevel::info ? spdlog::level::info : spdlog::level::warn;
}

void log_at(spdlog::level::level_enum level, std::string_view message) {
  if (!console().logger.should_log(level)) return;
  const std::scoped_lock lock(console().mutex);
  console().erase_status();
  console().logger.log(level, escape_controls(message));
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  const int cause = errno;
  throw Error(cause == EPIPE ? ErrorKind::output_closed : ErrorKind::io,
              "standard output: cannot write: " + std::generic_category().message(cause) + ".");
}

void tell(std::string_view text) {
  const std::scoped_lock lock(console().mutex);
  console().erase_status();
  std::fputs(escape_controls(text).c_str(), stderr);
}

void log(LogLevel level, std::string_view message) { log_at(to_spdlog(level), message); }

void log_error(std::string_view message) { log_at(spdlog::level::err, message); }

void set_log_level(const std::string& name) { console().logger.set_level(spdlog::level::from_str(name)); }

bool logs(LogLevel level) { return console().logger.should_log(to_spdlog(level)); }

LogLevel lowest_level_logged() {
  if (logs(LogLevel::debug)) return LogLevel::debug;
  return logs(LogLevel::info) ? LogLevel::info : LogLevel::warning;
}

void show_status(std::string_view line) {
  const std::scoped_lock lock(console().mutex);
  if (line.empty()) return console().erase_status();
  std::fputs(fmt::format("\r{}\x1b[K", escape_controls(line)).c_str(), stderr);
  console().shows_status = true;
}

}  // namespace weir::cli
