#include "operators/aggregate/aggregator.hpp"

#include <cstring>

#include "state/prefetch.hpp"

namespace weir {

std::unique_ptr<Aggregator> Aggregator::make(const Parts& parts) {
  return Folds(parts.plan, parts.output).slides ? make_sliding_aggregator(parts) : make_window_aggregator(parts);
}

Aggregator::Aggregator(const Parts& parts)
    : timeline_(parts.timeline),
      account_(parts.account),
      folds_(parts.plan, parts.output),
      writer_(parts.plan, parts.output, parts.timeline, parts.tables, parts.encoder, parts.out, parts.account),
      aligned_(1 + folds_.each.size()) {}

void Aggregator::add(RecordKind kind, std::string_view partials, Work& budget) {
  const std::size_t payload_bytes = kind == RecordKind::totals ? folds_.totals_bytes() : sizeof(Total);
  const char* const end = partials.data() + partials.size();
  const char* ahead = partials.data();
  std::size_t lead = 0;
  for (const char* at = partials.data(); at != end; at = skip_cell(at) + payload_bytes, --lead) {
    for (; ahead != end && lead < prefetch_distance; ahead = skip_cell(ahead) + payload_bytes, ++lead)
      foresee(kind, cell_text(ahead));
    std::memcpy(aligned_.data(), skip_cell(at), payload_bytes);
    add_partial(kind, cell_text(at), aligned_.data());
    budget -= 2;
  }
}

}  // namespace weir
