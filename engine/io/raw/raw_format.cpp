#include "io/raw/raw_format.hpp"

#include <algorithm>

#include "io/text/lines.hpp"
#include "plan/input_rules.hpp"
#include "types/lanes.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

class RawParser final : public RowParser {
 public:
  explicit RawParser(const InputPlan& input) : input_(input) {
    while (!is_in_row(input, field_)) ++field_;
  }

  std::optional<Progress> parse(Lines lines, std::size_t stop, BatchFiller& filler) override {
    const std::string_view text = lines.text;
    const bool needs_check = input_.used[field_] && !is_utf8(text.substr(0, next_line(text, stop - 1)));
    Progress at;
    for (; at.bytes < stop; ++at.lines) {
      const std::string_view line = first_row(text.substr(at.bytes));
      if (line.size() > limits::row_bytes) {
        filler.reject_too_long(at.lines, line);
      } else if (needs_check && !is_utf8(line)) {
        filler.reject(at.lines, ValueParser().explain(Flaw::not_utf8, line, {Type::string}), line);
      } else {
        filler.reserve(1);
        if (input_.used[field_]) filler.column(field_).texts()[filler.next_row()] = Text::of_padded(line);
        *filler.next_lines() = at.lines;
        *filler.next_starts() = static_cast<std::uint32_t>(at.bytes);
        filler.commit(1);
      }
      at.bytes = next_line(text, at.bytes + line.size());
    }
    return at;
  }

  std::string_view spelling(std::string_view text, std::size_t /*field*/) override { return first_row(text); }
  void whole_row(std::string_view text, std::span<Value> values) override {
    std::ranges::fill(values, Value());
    values[field_] = first_row(text);
  }
  std::string_view first_row(std::string_view text) override {
    for (std::size_t at = 0;; at += sizeof(Bytes16)) {
      const auto bytes = load<Bytes16>(text.data() + at);
      const unsigned size = first_true((bytes == '\n') | (bytes == '\r'));
      if (size < sizeof(Bytes16)) return text.substr(0, at + size);
    }
  }

 private:
  const InputPlan& input_;
  std::size_t field_ = 0;
};

class RawFormat final : public TextFormat {
 public:
  explicit RawFormat(const InputPlan& input) : input_(input) {}

  std::optional<Progress> read_preamble(Lines lines) override {
    return lines.text.empty() && lines.more_follows ? std::nullopt : std::optional(Progress{});
  }
  std::size_t complete_rows_size(std::string_view lines) override { return lines.size(); }
  std::unique_ptr<RowParser> make_parser() const override { return std::make_unique<RawParser>(input_); }

 private:
  const InputPlan& input_;
};

}  // namespace

std::unique_ptr<TextFormat> make_raw_format(const InputPlan& input) { return std::make_unique<RawFormat>(input); }

}  // namespace weir
