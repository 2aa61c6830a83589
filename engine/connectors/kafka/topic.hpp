#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "connectors/kafka/client.hpp"
#include "connectors/kafka/fetcher.hpp"
#include "connectors/kafka/key_only_fields.hpp"
#include "connectors/kafka/message_format.hpp"
#include "connectors/kafka/partition_progress.hpp"
#include "connectors/kafka/topic_watch.hpp"
#include "io/json/json_members.hpp"
#include "io/json/one_table_check.hpp"
#include "io/text/ordered_values.hpp"
#include "runtime/topics.hpp"

namespace weir::kafka {

/// The topic of one source or table. It has a connection of its own, so that a wait for messages on a topic that is
/// caught up never holds back one that is behind.
struct Topic {
  /// `table` is null for a source. Waits for the brokers, and throws `Error`.
  Topic(const KafkaSpec& its_spec, const InputPlan& input, const TablePlan* table, const Plan& plan,
        const EngineContext& context);

  [[nodiscard]] std::size_t partitions() const noexcept { return watch.partitions(); }
  /// Where a partition starts that has not been read before.
  [[nodiscard]] ReplayPoint fresh_point(std::size_t partition) const noexcept;

  enum class Reset : std::uint8_t { error, earliest, latest };

  const KafkaSpec& spec;
  bool is_table;
  bool until_end;
  /// `auto.offset.reset`.
  Reset reset;
  bool starts_at_end;
  MessageFormat format;
  Failure failure;
  Client client;
  TopicHandle handle;
  TopicWatch watch;
  /// The same for two lists of brokers that lead to one cluster.
  std::string cluster;
  TopicProgress progress;
  // For whoever has the turn.
  MemberCheck members;
  OneTableCheck tables;
  KeyOnlyFields key_only_fields;

  /// Other processes read some partitions, which is right only if a row's key says where it is.
  std::atomic<bool> is_split_by_key{false};
  Fetcher fetcher;
};

class TopicPartition final : public Partition {
 public:
  /// `input` counts the streams or the tables.
  TopicPartition(std::shared_ptr<Topic> topic, std::size_t input, std::size_t number)
      : topic_(std::move(topic)), input_(input), number_(number) {}

  [[nodiscard]] std::size_t input() const noexcept { return input_; }
  [[nodiscard]] std::size_t number() const noexcept { return number_; }
  /// For whoever holds the claim: reads from this point, or from a mark that was resumed, or else not at all.
  void assign(std::optional<ReplayPoint> point);
  [[nodiscard]] bool is_resumed() const noexcept { return is_resumed_; }
  /// Any thread: the same point, but past the offsets behind it that are known to hold no row.
  [[nodiscard]] ReplayPoint past_gap(ReplayPoint point) const;

  [[nodiscard]] std::optional<ReplayPoint> start() const override { return start_; }
  [[nodiscard]] bool is_replaying() const override;
  [[nodiscard]] std::unique_ptr<Decoder> make_decoder() override;
  [[nodiscard]] bool is_live() const override { return true; }
  [[nodiscard]] std::string place() const override;
  [[nodiscard]] bool is_caught_up() const override { return topic_->fetcher.is_caught_up(number_); }
  [[nodiscard]] bool is_loaded() const override;
  [[nodiscard]] std::string mark() const override;
  void resume(std::string_view mark) override;

 private:
  class ChunkDecoder;

  std::shared_ptr<Topic> topic_;
  std::size_t input_;
  std::size_t number_;
  bool is_resumed_ = false;
  // For whoever holds the claim.
  std::optional<ReplayPoint> start_;
  std::int64_t claimed_to_ = 0;
  bool has_ended_ = false;
  /// For whoever has the turn, once it is assigned.
  std::optional<OrderedValues> ordered_;
  /// For a mark.
  std::atomic<std::int64_t> end_{no_end};
};

}  // namespace weir::kafka
