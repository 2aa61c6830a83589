#pragma once

#include <optional>
#include <span>
#include <vector>
#include <weir/database.hpp>
#include <weir/engine.hpp>

namespace weir::reconcile {

/// Writes corrections to standard output as `op` rows. Each call throws `Error`.
class Corrections {
 public:
  /// Of `style` it takes `format` and `times`. With a `table`, they are applied to that too.
  Corrections(std::span<const Field> columns, TimeUnit resolution, const OutputSpec& style, DatabaseTable* table);

  void add(std::span<const Value> row, int sign);
  void finish();

 private:
  template <typename Action>
  void unless_closed(Action action);

  DatabaseTable* table_;
  std::optional<Engine> engine_;
  /// Empty once the reader of standard output has gone.
  std::optional<Producer> producer_;
  std::vector<Value> row_;
};

}  // namespace weir::reconcile
