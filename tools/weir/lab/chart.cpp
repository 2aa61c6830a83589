#include "lab/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "lab/common.hpp"
#include "wording.hpp"

namespace weir::lab {
namespace {

// In pixels.
constexpr double width = 640;
constexpr double plot_left = 84;
constexpr double plot_right = width - 32;
constexpr double top = 48;
constexpr double bottom = 300;
constexpr double legend_top = bottom + 66;
constexpr double line_height = 20;
constexpr double letter_width = 7;

/// They stay apart for colour-blind readers.
constexpr std::array<std::string_view, 8> colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                  "#e69f00", "#56b4e9", "#6b4fbb", "#555555"};

/// The least of 1, 2 and 5 times a power of ten that is not below `amount`.
double round_up(double amount) {
  const double power = std::pow(10, std::floor(std::log10(amount)));
  for (const double digit : {1, 2, 5}) {
    if (digit * power >= amount) return digit * power;
  }
  return 10 * power;
}

/// Maps one axis to pixels.
class Scale {
 public:
  Scale(Quantity quantity, double highest, double from, double to) : quantity_(quantity), from_(from), to_(to) {
    if (quantity == Quantity::ratio) {
      const double power_step = highest > 1000 ? 10 : 1.5;
      for (double tick = 1; ticks_.size() < 2 || ticks_.back() < highest; tick = round_up(tick * power_step)) {
        ticks_.push_back(tick);
      }
      return;
    }
    if (highest <= 0) highest = quantity == Quantity::share ? 0.01 : 5;
    choose_unit(highest);
    const double step = unit_ * round_up(highest / unit_ / 6);
    while (ticks_.empty() || ticks_.back() < highest * 0.999)
      ticks_.push_back(step * static_cast<double>(ticks_.size()));
  }

  [[nodiscard]] std::span<const double> ticks() const noexcept { return ticks_; }
  [[nodiscard]] double operator()(double amount) const {
    const bool is_log = quantity_ == Quantity::ratio;
    return std::lerp(from_, to_,
                     is_log ? std::log(std::max(amount, 1.0)) / std::log(ticks_.back()) : amount / ticks_.back());
  }
  [[nodiscard]] std::string text(double tick) const {
    if (quantity_ == Quantity::share) return cli::percent(tick);
    if (quantity_ == Quantity::rows && tick >= 1) return cli::rounded_count(tick);
    return tick == 0 ? "0" : fmt::format("{:g}{}", tick / unit_, unit_name_);
  }

 private:
  using Unit = std::pair<double, std::string_view>;

  void choose_unit(double highest) {
    constexpr std::array<Unit, 4> sizes{{{1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}}};
    constexpr std::array<Unit, 5> times{{{1e-3, " ms"}, {1, " s"}, {60, " min"}, {3600, " h"}, {86400, " d"}}};
    std::span<const Unit> units;
    if (quantity_ == Quantity::bytes) units = sizes;
    if (quantity_ == Quantity::seconds) units = times;
    for (const auto& [size, name] : units) {
      if (!unit_name_.empty() && highest < 5 * size) break;
      unit_ = size;
      unit_name_ = name;
    }
  }

  Quantity quantity_;
  double from_;
  double to_;
  double unit_ = 1;
  std::string_view unit_name_;
  std::vector<double> ticks_;
};

double highest_of(const Chart& chart, double Mark::* coordinate) {
  double highest = 0;
  for (const Line& line : chart.lines) {
    for (const Mark& mark : line.marks) highest = std::max(highest, mark.*coordinate);
    for (const Mark& mark : line.dashed) highest = std::max(highest, mark.*coordinate);
  }
  return highest;
}

class Drawing {
 public:
  explicit Drawing(const Chart& chart)
      : chart_(chart),
        x_(chart.x.quantity, highest_of(chart, &Mark::x), plot_left, plot_right),
        y_(chart.y.quantity, highest_of(chart, &Mark::y), bottom, top) {}

  std::string finish() && {
    add_text(16, 26, R"(font-size="16" font-weight="600")", chart_.title);
    add_axes();
    for (std::size_t i = 0; i < chart_.lines.size(); ++i) add_line(chart_.lines[i], colours[i % colours.size()]);
    if (!chart_.dashed_name.empty()) add_key(chart_.dashed_name, "#555555", true);
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img" )"
        R"(aria-label="{2}" font-family="system-ui, sans-serif" font-size="12" fill="#222222">)"
        "\n"
        R"(<rect width="{0}" height="{1}" fill="#ffffff"/>)"
        "\n{3}</svg>\n",
        width, key_y_ + line_height, escaped(chart_.title), body_);
  }

 private:
  void add_text(double x, double y, std::string_view style, std::string_view text) {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, escaped(text));
  }

  void add_path(std::string_view points, std::string_view colour, double thickness, bool is_dashed = false) {
    body_ += fmt::format("<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{}\"{}/>\n", points,
                         colour, thickness, is_dashed ? R"( stroke-dasharray="5 4")" : "");
  }

  void add_axes() {
    for (const double tick : y_.ticks()) {
      add_path(fmt::format("{0},{1:.1f} {2},{1:.1f}", plot_left, y_(tick), plot_right),
               tick == 0 ? "#888888" : "#e4e4e4", 1);
      add_text(plot_left - 8, y_(tick) + 4, R"(text-anchor="end")", y_.text(tick));
    }
    for (const double tick : x_.ticks()) {
      add_path(fmt::format("{0:.1f},{1} {0:.1f},{2}", x_(tick), bottom, bottom + 4), "#888888", 1);
      add_text(x_(tick), bottom + 19, R"(text-anchor="middle")", x_.text(tick));
    }
    add_text((plot_left + plot_right) / 2, bottom + 40, R"(text-anchor="middle" fill="#555555")", chart_.x.title);
    add_text(-(top + bottom) / 2, 18, R"svg(text-anchor="middle" fill="#555555" transform="rotate(-90)")svg",
             chart_.y.title);
  }

  [[nodiscard]] std::string points_of(std::vector<Mark> marks) const {
    std::ranges::sort(marks, {}, &Mark::x);
    std::string points;
    for (const Mark& mark : marks) points += fmt::format("{:.1f},{:.1f} ", x_(mark.x), y_(mark.y));
    return points;
  }

  void add_line(const Line& line, std::string_view colour) {
    if (!line.dashed.empty()) add_path(points_of(line.dashed), colour, 1.2, true);
    add_path(points_of(line.marks), colour, chart_.has_dots ? 2 : 1.5);
    for (const Mark& mark : line.dashed) add_dot(mark, fmt::format(R"(r="5" fill="none" stroke="{}")", colour));
    for (const Mark& mark : line.marks) {
      if (chart_.has_dots || line.marks.size() == 1) add_dot(mark, fmt::format(R"(r="3.5" fill="{}")", colour));
      if (!mark.label.empty()) add_label(mark);
    }
    add_key(line.name, colour, false);
  }

  void add_dot(const Mark& mark, std::string_view style) {
    body_ += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" {}><title>{}</title></circle>\n", x_(mark.x), y_(mark.y),
                         style, escaped(mark.tip));
  }

  void add_label(const Mark& mark) {
    const double x = x_(mark.x);
    const double y = y_(mark.y);
    const auto is_near = [&](const auto& at) { return std::abs(at.first - x) < 44 && std::abs(at.second - y) < 14; };
    if (std::ranges::any_of(labels_, is_near)) return;
    labels_.emplace_back(x, y);
    add_text(x + 5, y - 8, "", mark.label);
  }

  void add_key(std::string_view name, std::string_view colour, bool is_dashed) {
    const double needed = 44 + (letter_width * static_cast<double>(name.size()));
    if (key_x_ > plot_left && key_x_ + needed > width) {
      key_x_ = plot_left;
      key_y_ += line_height;
    }
    add_path(fmt::format("{0},{1} {2},{1}", key_x_, key_y_ - 4, key_x_ + 23), colour, 2, is_dashed);
    add_text(key_x_ + 29, key_y_, "", name);
    key_x_ += needed;
  }

  const Chart& chart_;
  Scale x_;
  Scale y_;
  std::string body_;
  std::vector<std::pair<double, double>> labels_;
  double key_x_ = plot_left;
  double key_y_ = legend_top;
};

}  // namespace

std::string svg_of(const Chart& chart) { return Drawing(chart).finish(); }

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

}  // namespace weir::lab
