#include "connectors/kafka/stored_forms.hpp"

#include <fmt/core.h>

#include <charconv>
#include <weir/error.hpp>

#include "types/text.hpp"

namespace weir::kafka {
namespace {

constexpr std::size_t numbers_before_points = 3;
constexpr char newest_version = '2';

/// The numbers behind the version. None if the text is of another form.
std::vector<std::int64_t> read_numbers(std::string_view text, std::string_view place) {
  if (!take(text, "weir/")) return {};
  const std::string_view version = take_digits(text);
  if (version.empty()) return {};
  if (version.size() > 1 || version.front() > newest_version) {
    throw Error(ErrorKind::data,
                fmt::format("{}: its offsets were saved by a later release of weir. Use that release.", place));
  }
  std::vector<std::int64_t> numbers;
  while (take(text, ' ')) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc()) return {};
    text.remove_prefix(end - text.data());
  }
  if (!text.empty()) return {};
  return numbers;
}

bool is_time(std::int64_t ticks) noexcept { return ticks >= start_of_time && ticks <= end_of_time; }

}  // namespace

std::string write_note(const CommitNote& note) {
  std::string text =
      fmt::format("weir/2 {} {} {}", note.owner, note.is_released ? 1 : 0, static_cast<int>(note.resolution));
  for (const ReplayPoint& point : note.points) {
    text += fmt::format(" {} {} {} {} {}", point.from, point.newest, point.seen_before, point.watermark, point.jump);
  }
  return text;
}

std::optional<CommitNote> read_note(std::string_view text, std::string_view place) {
  const std::vector<std::int64_t> numbers = read_numbers(text, place);
  // Version 1 has no jump.
  const std::size_t numbers_in_a_point = text.starts_with("weir/1") ? 4 : 5;
  if (numbers.size() <= numbers_before_points || (numbers.size() - numbers_before_points) % numbers_in_a_point != 0) {
    return std::nullopt;
  }
  CommitNote note{numbers[0], numbers[1] != 0, static_cast<TimeUnit>(numbers[2])};
  for (std::size_t at = numbers_before_points; at < numbers.size(); at += numbers_in_a_point) {
    const std::int64_t from = numbers[at];
    const std::int64_t seen_before = numbers[at + 2];
    const std::int64_t jump = numbers_in_a_point > 4 ? numbers[at + 4] : start_of_time;
    if (from < 0 || seen_before < from || !is_time(numbers[at + 1]) || !is_time(numbers[at + 3]) || !is_time(jump)) {
      return std::nullopt;
    }
    note.points.push_back({static_cast<std::uint64_t>(from), numbers[at + 1], static_cast<std::uint64_t>(seen_before),
                           numbers[at + 3], jump});
  }
  return note;
}

std::string write_mark(const PartitionMark& mark) {
  return fmt::format("weir/2 {} {}\n{}", mark.next, mark.end.value_or(-1), mark.learnt);
}

PartitionMark read_mark(std::string_view text, std::string_view place) {
  const std::string_view words = text.substr(0, text.find('\n'));
  text.remove_prefix(words.size());
  const std::vector<std::int64_t> numbers = read_numbers(words, place);
  if (numbers.size() != 2 || numbers[0] < 0) {
    throw Error(ErrorKind::data,
                fmt::format("{}: the checkpoint was not taken of a topic. Use an empty checkpoint folder.", place));
  }
  take(text, '\n');
  return {numbers[0], numbers[1] < 0 ? std::nullopt : std::optional(numbers[1]), std::string(text)};
}

}  // namespace weir::kafka
