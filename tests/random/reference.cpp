#include "random/reference.hpp"

#include <algorithm>
#include <set>

// The joins, and the whole answer.

namespace weir::reference {
namespace {

/// Which rows a join is given: those of one window, or all there are.
enum class Scope : std::uint8_t { window, everything };

Frame with_row(Frame frame, std::size_t input, const Row* row) {
  frame[input] = row;
  return frame;
}

bool term_holds(const Join& join, const KeyTerm& term, const Frame& frame, const Row& row) {
  if (term.earlier_value && term.joined_value) {
    const Datum value = term.joined_value->evaluate(with_row(frame, join.input, &row));
    return value.known && term.earlier_value->evaluate(frame) == value;
  }
  const Datum& value = row.cells[term.joined];
  return frame[term.input] != nullptr && value.known && frame[term.input]->cells[term.earlier] == value;
}

bool keys_match(const Join& join, const Frame& frame, const Row& row) {
  for (const KeyTerm& term : join.key) {
    if (!term_holds(join, term, frame, row)) return false;
  }
  return true;
}

bool share_a_window(const Scenario& scenario, const Frame& frame) {
  Rows rows;
  std::copy_if(frame.begin(), frame.begin() + static_cast<std::ptrdiff_t>(scenario.sources), std::back_inserter(rows),
               [](const Row* row) { return row != nullptr; });
  return std::ranges::any_of(windows_at(*scenario.window, rows.front()->time), [&](Range bounds) {
    return std::ranges::all_of(rows, [&](const Row* row) { return holds(*scenario.window, bounds, row->time); });
  });
}

bool matches(const Scenario& scenario, const Join& join, const Frame& frame, const Row& row, Scope scope) {
  if (!keys_match(join, frame, row)) return false;
  if (join.within) {
    const std::int64_t apart = row.time - frame[0]->time;
    if (apart < join.within->lower || apart > join.within->upper) return false;
  }
  const Frame both = with_row(frame, join.input, &row);
  if (scope == Scope::everything && !join.within && !share_a_window(scenario, both)) return false;
  return !join.condition || join.condition->holds(both);
}

std::vector<Frame> join_stream(const Scenario& scenario, const Join& join, const std::vector<Frame>& frames,
                               const Rows& rows, Scope scope) {
  std::vector<Frame> joined;
  std::set<const Row*> partnered;
  for (const Frame& frame : frames) {
    const std::size_t before = joined.size();
    for (const Row* row : rows) {
      if (!matches(scenario, join, frame, *row, scope)) continue;
      joined.push_back(with_row(frame, join.input, row));
      partnered.insert(row);
    }
    if (joined.size() == before && (join.kind == "left" || join.kind == "full")) joined.push_back(frame);
  }
  if (join.kind != "right" && join.kind != "full") return joined;
  for (const Row* row : rows) {
    if (!partnered.contains(row)) joined.push_back(with_row(Frame(scenario.inputs.size() + 1), join.input, row));
  }
  return joined;
}

const Row* look_up(const Input& table, const Join& join, const Frame& frame) {
  const Row* found = nullptr;
  for (const Row& row : table.rows) {
    if (!keys_match(join, frame, row)) continue;
    if (table.timed && (row.time > frame[join.as_of]->time || (found != nullptr && row.time < found->time))) continue;
    found = &row;
  }
  if (found != nullptr && join.condition && !join.condition->holds(with_row(frame, join.input, found))) return nullptr;
  return found;
}

std::vector<Frame> join_table(const Input& table, const Join& join, const std::vector<Frame>& frames) {
  std::vector<Frame> joined;
  for (const Frame& frame : frames) {
    const Row* found = look_up(table, join, frame);
    if (found == nullptr && join.kind == "inner") continue;
    joined.push_back(with_row(frame, join.input, found == nullptr && table.defaults ? &*table.defaults : found));
  }
  return joined;
}

std::vector<Frame> join_all(const Scenario& scenario, const Rows& rows, Scope scope) {
  std::vector<Rows> streams(scenario.sources);
  for (const Row* row : rows) streams[row->source].push_back(row);
  std::vector<Frame> frames;
  for (const Row* row : streams[0]) frames.push_back(with_row(Frame(scenario.inputs.size() + 1), 0, row));
  for (const Join& join : scenario.joins) {
    frames = join.input < scenario.sources ? join_stream(scenario, join, frames, streams[join.input], scope)
                                           : join_table(scenario.inputs[join.input], join, frames);
  }
  return frames;
}

/// The results of an interval join fall into windows by this time.
std::int64_t time_of(const Frame& frame) { return (frame[0] != nullptr ? frame[0] : frame[1])->time; }

/// Each joined combination one time, leaving out those that fall between windows.
std::vector<Frame> join_once(const Scenario& scenario, const Rows& rows) {
  std::vector<Frame> frames = join_all(scenario, rows, Scope::everything);
  if (scenario.window) {
    std::erase_if(frames, [&](const Frame& frame) { return windows_at(*scenario.window, time_of(frame)).empty(); });
  }
  return frames;
}

/// Gathers what `JoinStats` counts.
class MatchCounter {
 public:
  explicit MatchCounter(const Scenario& scenario) : scenario_(scenario) {}

  void see(const std::vector<Frame>& frames) {
    if (scenario_.joins.size() != 1) return;
    const std::optional<Row>& defaults = scenario_.inputs[1].defaults;
    for (const Frame& frame : frames) {
      if (frame[0] != nullptr && frame[1] != nullptr && (!defaults || frame[1] != &*defaults))
        matched_.insert(frame[0]);
    }
  }

  [[nodiscard]] std::optional<Matches> count(const Rows& first_stream) const {
    const std::optional<Windowing>& window = scenario_.window;
    const bool gaps = window && (window->counts() || window->slide > window->length);
    const bool filtered =
        std::ranges::any_of(scenario_.outputs, [](const Output& out) { return out.where.has_value(); });
    if (scenario_.joins.size() != 1 || scenario_.joins[0].condition || gaps || filtered) return std::nullopt;
    return Matches{matched_.size(), first_stream.size() - matched_.size()};
  }

 private:
  const Scenario& scenario_;
  std::set<const Row*> matched_;
};

std::optional<std::uint64_t> closed_early(const Scenario& scenario, const Answer& answer) {
  if (!scenario.event_time || !scenario.window || scenario.window->counts() || scenario.has_within()) return {};
  const std::int64_t watermark = std::ranges::min(answer.sources, {}, &Verdicts::watermark).watermark;
  return std::ranges::count_if(answer.windows,
                               [&](Range bounds) { return last_instant(*scenario.window, bounds) < watermark; });
}

}  // namespace

Answer answer(const Scenario& scenario, Producers producers) {
  Answer answer;
  Rows accepted;
  for (std::size_t i = 0; i < scenario.sources; ++i) {
    answer.sources.push_back(judge(scenario, scenario.inputs[i], producers));
    accepted.insert(accepted.end(), answer.sources[i].accepted.begin(), answer.sources[i].accepted.end());
  }
  const Earlier earlier{scenario, producers};
  std::ranges::sort(accepted, earlier);

  const bool needs_once = !scenario.window || scenario.has_within() ||
                          std::ranges::any_of(scenario.outputs, [](const Output& output) { return output.once; });
  const std::vector<Frame> once = needs_once ? join_once(scenario, accepted) : std::vector<Frame>();
  MatchCounter counter(scenario);
  counter.see(once);

  answer.outputs.resize(scenario.outputs.size());
  const auto write = [&](bool per_window, const std::vector<Frame>& frames, Range bounds) {
    for (std::size_t i = 0; i < scenario.outputs.size(); ++i) {
      const Output& output = scenario.outputs[i];
      if (per_window != (scenario.window && !output.once)) continue;
      answer.outputs[i].push_back(results_of(output, frames, bounds, earlier));
    }
  };
  write(false, once, {});
  for (const Window& window : scenario.window ? list_windows(*scenario.window, accepted) : std::vector<Window>()) {
    std::vector<Frame> frames;
    if (scenario.has_within()) {
      std::ranges::copy_if(once, std::back_inserter(frames),
                           [&](const Frame& frame) { return holds(*scenario.window, window.bounds, time_of(frame)); });
    } else {
      frames = join_all(scenario, window.rows, Scope::window);
    }
    counter.see(frames);
    write(true, frames, window.bounds);
    if (!window.rows.empty() || std::ranges::any_of(scenario.outputs, &Output::empty_windows))
      answer.windows.push_back(window.bounds);
  }
  answer.matches = counter.count(answer.sources[0].accepted);
  answer.closed_early = closed_early(scenario, answer);
  return answer;
}

}  // namespace weir::reference
