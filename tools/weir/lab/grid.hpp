#pragma once

#include <optional>
#include <string>
#include <vector>
#include <weir/pipeline.hpp>

namespace weir::lab {

/// As typed. An empty list stands for the pipeline's own setting.
struct GridOptions {
  std::vector<std::string> lags;
  std::vector<std::string> ratios;
  std::vector<std::string> lengths;
  std::vector<std::string> graces;
};

/// One combination of the options.
struct Setting {
  /// The longest of the sources' lags.
  Duration lag{};
  std::optional<Duration> grace;
  std::optional<Extent> length;
  std::optional<Extent> slide;
  /// As asked for, or as the pipeline has it. None where length and slide are not of one kind.
  std::optional<double> ratio;
  Pipeline pipeline;

  /// The event time from a row to the close of its first window: for a row at the start of its slide if `share` is 1,
  /// and on average if it is 0.5. None where counts or the clock decide.
  [[nodiscard]] std::optional<Duration> wait(double share) const;
};

/// Every combination, with the lag changing slowest. Throws `Error` if any of them cannot run.
[[nodiscard]] std::vector<Setting> make_grid(const PipelineSpec& spec, const GridOptions& options);

/// "10s", "100 rows", or "-" for none.
[[nodiscard]] std::string describe(const std::optional<Extent>& extent);
/// Such as "lag 10s, length 10s, slide 5s".
[[nodiscard]] std::string describe(const Setting& setting);

}  // namespace weir::lab
