#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "plan/plan.hpp"

namespace weir {

/// The fields of an input that are not read from a message's payload.
struct MessageFields {
  std::vector<std::size_t> key{};
  std::optional<std::size_t> timestamp{};
};

/// Of one of the plan's inputs. Refuses a mistake in `kafka.key_fields` and `kafka.timestamp_field`.
[[nodiscard]] MessageFields message_fields_of(const Plan& plan, const InputPlan& input);
/// The same for all inputs. It also refuses both keys on a topic that is written.
void check_message_fields(const Plan& plan);

}  // namespace weir
