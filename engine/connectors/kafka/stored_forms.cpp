#include "connectors/kafka/stored_forms.hpp"

#include <fmt/core.h>

#include <charconv>
#include <weir/error.hpp>

#include "value/text.hpp"

namespace weir::kafka {
namespace {

constexpr std::size_t numbers_before_points = 3;
constexpr std::size_t numbers_in_a_point = 4;

/// The numbers behind the version. None if the text is of another form.
std::vector<std::int64_t> read_numbers(std::string_view text, std::string_view place) {
  if (!take(text, "weir/")) return {};
  const std::string_view version = take_digits(text);
  if (version.empty()) return {};
  if (version != "1") {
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
      fmt::format("weir/1 {} {} {}", note.owner, note.is_released ? 1 : 0, static_cast<int>(note.resolution));
  for (const ReplayPoint& point : note.points) {
    text += fmt::format(" {} {} {} {}", point.from, point.newest, point.seen_before, point.watermark);
  }
  return text;
}

std::optional<CommitNote> read_note(std::string_view text, std::string_view place) {
  const std::vector<std::int64_t> numbers = read_numbers(text, place);
  if (numbers.size() <= numbers_before_points || (numbers.size() - numbers_before_points) % numbers_in_a_point != 0) {
    return std::nullopt;
  }
  CommitNote note{numbers[0], numbers[1] != 0, static_cast<TimeUnit>(numbers[2])};
  for (std::size_t at = numbers_before_points; at < numbers.size(); at += numbers_in_a_point) {
    const std::int64_t from = numbers[at];
    const std::int64_t seen_before = numbers[at + 2];
    if (from < 0 || seen_before < from || !is_time(numbers[at + 1]) || !is_time(numbers[at + 3])) return std::nullopt;
    note.points.push_back(
        {static_cast<std::uint64_t>(from), numbers[at + 1], static_cast<std::uint64_t>(seen_before), numbers[at + 3]});
  }
  return note;
}

std::string write_mark(const PartitionMark& mark) {
  return fmt::format("weir/1 {} {}", mark.next, mark.end.value_or(-1));
}

PartitionMark read_mark(std::string_view text, std::string_view place) {
  const std::vector<std::int64_t> numbers = read_numbers(text, place);
  if (numbers.size() != 2 || numbers[0] < 0) {
    throw Error(ErrorKind::data,
                fmt::format("{}: the checkpoint was not taken of a topic. Use an empty checkpoint folder.", place));
  }
  return {numbers[0], numbers[1] < 0 ? std::nullopt : std::optional(numbers[1])};
}

}  // namespace weir::kafka
