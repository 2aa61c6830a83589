#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::lab {

/// What an axis counts. A `ratio` axis is logarithmic, and the others start at zero.
enum class Quantity : std::uint8_t { bytes, seconds, share, ratio, rows };

struct Axis {
  std::string title;
  Quantity quantity = Quantity::bytes;
};

struct Mark {
  double x = 0;
  double y = 0;
  /// Shown on hover.
  std::string tip{};
  /// Shown beside it, if there is room.
  std::string label{};
};

struct Line {
  std::string name;
  std::vector<Mark> marks{};
  /// A dashed companion in the same colour.
  std::vector<Mark> dashed{};
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  /// What the dashed lines are, if there are any.
  std::string dashed_name{};
  bool has_dots = true;
  std::vector<Line> lines{};
};

/// An SVG element that also stands alone as a file.
[[nodiscard]] std::string svg_of(const Chart& chart);

/// For HTML and SVG.
[[nodiscard]] std::string escaped(std::string_view text);

}  // namespace weir::lab
