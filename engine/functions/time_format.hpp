#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "functions/calendar.hpp"

namespace weir {

/// A compiled Java pattern for times, such as `yyyy-MM-dd HH:mm:ss`, in English.
class TimeFormat {
 public:
  /// Java has two sets of rules, and each of Flink's functions uses one. The lenient one is `SimpleDateFormat`: it
  /// takes numbers of any size, and passes over what follows the time.
  enum class Rules : std::uint8_t { strict, lenient };

  TimeFormat(std::string_view pattern, Rules rules, bool is_for_reading);

  /// Why it cannot be used, with the way out. Empty if it can.
  [[nodiscard]] const std::string& fault() const noexcept { return fault_; }
  [[nodiscard]] bool has_offset() const noexcept;
  /// Local times within one step of so many seconds are written alike. 0 if it shows fractions.
  [[nodiscard]] std::int64_t finest_seconds() const noexcept;

  void write(std::string& result, Moment local, std::int64_t offset_seconds) const;

  struct Reading {
    Moment local;
    std::optional<std::int64_t> offset_seconds;
  };
  [[nodiscard]] std::optional<Reading> read(std::string_view text) const;

 private:
  struct Piece {
    /// 0 for plain text. Brackets stand around what may be missing.
    char letter = 0;
    std::size_t count = 0;
    std::string text{};
  };
  struct Parts;

  [[nodiscard]] bool has_any(std::string_view letters) const noexcept;
  [[nodiscard]] std::int64_t number_for(const Piece& piece, Moment local, const CivilDate& date) const noexcept;
  [[nodiscard]] bool read_piece(std::size_t index, std::string_view& text, Parts& parts) const;

  bool is_lenient_;
  std::vector<Piece> pieces_;
  std::string fault_;
};

}  // namespace weir
