#include "wording.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace weir::cli {

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string rounded_count(double count) {
  if (count < 999.5) return fmt::format("{:.0f}", count);
  if (count < 999'950) return fmt::format("{:.1f}k", count / 1e3);
  return count < 999'950'000 ? fmt::format("{:.1f}M", count / 1e6) : fmt::format("{:.1f}G", count / 1e9);
}

std::string percent(double share) {
  return share > 0 && share < 1e-5 ? "under 0.001%" : fmt::format("{:.3g}%", 100 * share);
}

std::string rough_duration(double seconds) {
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 172'800 ? fmt::format("{:.1f} h", seconds / 3600) : fmt::format("{:.0f} days", seconds / 86'400);
}

std::string quoted_key(std::string_view key) {
  std::size_t size = 60;
  if (key.size() <= size) return json_string(key);
  // Not inside a UTF-8 character.
  while (size > 0 && (static_cast<unsigned char>(key[size]) & 0xC0U) == 0x80) --size;
  return json_string(key.substr(0, size)) + "...";
}

std::string readable_time(Timestamp time) {
  std::time_t seconds = time.ticks;
  for (int digit = 0; digit < static_cast<int>(time.unit); ++digit)
    seconds = (seconds / 10) - (seconds % 10 < 0 ? 1 : 0);
  std::tm parts{};
  std::array<char, 40> text{};
  if (gmtime_r(&seconds, &parts) == nullptr || std::strftime(text.data(), text.size(), "%F %T UTC", &parts) == 0) {
    return std::to_string(time.ticks);
  }
  return fmt::format("{} ({})", time.ticks, text.data());
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') json += '\\';
    const auto code = static_cast<unsigned char>(letter);
    json += code < ' ' ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
  }
  return json + '"';
}

}  // namespace weir::cli
