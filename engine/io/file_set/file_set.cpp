#include "io/file_set/file_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "io/file_set/file_follower.hpp"
#include "io/file_set/set_files.hpp"
#include "io/file_set/set_mark.hpp"

namespace weir {
namespace {

class FileSet final : public Reader {
 public:
  FileSet(const InputPlan& input, const ReaderOptions& options)
      : files_(input, options), chunk_bytes_(options.chunk_bytes), keeps_order_(options.keeps_order) {
    if (input.file.follow) {
      follower_.emplace(files_, options.log);
      return;
    }
    for (const ListedFile& listed : list_set(input.file.path, false)) {
      longest_delay_ = std::max(longest_delay_, files_.add(listed).floors.longest_delay);
      size_bytes_ += listed.state.size_bytes;
    }
    if (!files_.all().empty()) return;
    throw Error(ErrorKind::io,
                input.file.path +
                    ": there is no file here. A path in a pipeline file is relative to that file, and names "
                    "that begin with . or _ are passed over. Set follow = true to wait for files.");
  }

  std::unique_ptr<Decoder> make_decoder() override { return std::make_unique<SetDecoder>(*this); }
  bool is_live() const override { return follower_.has_value(); }
  bool is_file_set() const override { return true; }
  std::int64_t longest_delay() const override { return longest_delay_; }
  std::string place() const override { return files_.input().file.path; }
  std::optional<std::uint64_t> size_bytes() const override {
    return follower_ ? std::nullopt : std::optional(size_bytes_);
  }
  std::optional<int> descriptor() const override {
    return follower_ ? std::optional(follower_->descriptor()) : std::nullopt;
  }
  bool is_caught_up() const override { return is_caught_up_; }

  std::string mark() const override { return save_set(files_, follower_ ? &*follower_ : nullptr); }
  void resume(std::string_view mark) override {
    restore_set(files_, mark);
    if (follower_) follower_->resume();
  }

 private:
  /// Stands in front of the decoder of whichever file its chunk is from.
  class SetDecoder final : public Decoder {
   public:
    explicit SetDecoder(FileSet& set) : set_(set) {}

    Claim claim() override {
      part = {};
      if (open_.use_count() == 1) use(nullptr);
      return set_.claim(*this);
    }
    void decode(RowBatch& batch) override {
      if (part.file != nullptr) {
        inner_->decode(batch);
      } else {
        batch.clear(set_.files_.input().fields);
        batch.input_bytes = 0;
      }
      batch.part = part;
    }
    void settle(RowBatch& batch) override {
      if (part.file == nullptr) return;
      inner_->settle(batch);
      set_.check_decimal_mark(*part.file, open_->reader->decimal_mark());
    }
    void whole_row(const RowBatch& batch, std::size_t row, std::span<Value> values) override {
      inner_->whole_row(batch, row, values);
    }
    std::string text_of(const RowBatch& batch, std::size_t row) override { return inner_->text_of(batch, row); }

    Claim claim_from(const SetFile& file) {
      if (open_ != file.open) use(file.open);
      return inner_->claim();
    }

    FilePart part;

   private:
    void use(std::shared_ptr<OpenFile> open) {
      inner_ = open ? open->reader->make_decoder() : nullptr;
      open_ = std::move(open);
    }

    FileSet& set_;
    std::shared_ptr<OpenFile> open_;
    std::unique_ptr<Decoder> inner_;
  };

  Claim claim(SetDecoder& decoder) {
    while (true) {
      const bool is_busy = take_stock();
      const bool looks = follower_ && follower_->is_due();
      if (is_busy && (keeps_order_ || looks)) return Claim::nothing_yet;
      if (looks) follower_->look();
      if (files_.first() == nullptr) return claim_nothing(decoder);
      SetFile* file = choose();
      if (file == nullptr) return Claim::nothing_yet;
      if ((!file->open && !files_.open(*file)) || (follower_ && follower_->is_rewritten(*file))) {
        follower_->make_due();
        if (looks) return Claim::nothing_yet;
        continue;
      }
      const Claim claim = decoder.claim_from(*file);
      if (claim == Claim::chunk) {
        ++file->chunks_under_way;
        is_caught_up_ = false;
        decoder.part = {file, file->number, told_ = watermark()};
        return claim;
      }
      if (claim == Claim::nothing_yet && FileFollower::seal(*file)) continue;
      files_.dequeue(*file);
      file->is_read = true;
    }
  }

  /// With every file read: the end or, in a followed set, a chunk that only moves the watermark.
  Claim claim_nothing(SetDecoder& decoder) {
    if (!follower_) return Claim::ended;
    is_caught_up_ = !follower_->awaits_last_line();
    if (watermark() == told_) return Claim::nothing_yet;
    decoder.part.watermark = told_ = watermark();
    return Claim::chunk;
  }

  /// In turn. Where one file has decimal commas, a point in another may group thousands.
  void check_decimal_mark(const RowRun& file, char mark) {
    if (mark == 0 || mark == decimal_mark_) return;
    if (decimal_mark_ == 0) {
      decimal_mark_ = mark;
      decimal_mark_place_ = file.place;
      return;
    }
    throw Error(
        ErrorKind::data,
        fmt::format("{}: its numbers have a \"{}\", and those of {} a \"{}\", which is ambiguous. Say which is the "
                    "decimal_mark, and set thousands_mark if the other groups digits.",
                    file.place, mark, decimal_mark_place_, decimal_mark_));
  }

  /// Ranks the open files anew, and closes those that have ended. Returns whether a chunk is under way.
  bool take_stock() {
    bool is_busy = false;
    for (std::size_t i = files_.opened().size(); i-- > 0;) {
      SetFile& file = *files_.opened()[i];
      const bool is_idle = file.chunks_under_way == 0;
      is_busy = is_busy || !is_idle;
      if (!file.is_read) files_.queue(file);
      if (file.is_read && is_idle && (!follower_ || file.open->growing.is_sealed)) files_.close(file);
    }
    return is_busy;
  }

  /// The file that is furthest behind, if there is room to open it.
  SetFile* choose() {
    SetFile* open_first = nullptr;
    SetFile* to_close = nullptr;
    for (SetFile* file : files_.opened()) {
      // It would stay open only to say that it has ended.
      if (!file->is_read && file->state.size_bytes <= chunk_bytes_) return file;
      if (!file->is_read && (open_first == nullptr || SetFiles::IsBehind()(file, open_first))) open_first = file;
      if (can_close(*file) && (to_close == nullptr || is_less_needed(*file, *to_close))) to_close = file;
    }
    SetFile* first = files_.first();
    if (first->open || files_.has_room_to_open()) return first;
    if (to_close == nullptr) return open_first;
    files_.close(*to_close);
    return first;
  }

  /// To go on in a compressed file, all before has to be read again.
  [[nodiscard]] bool can_close(const SetFile& file) const {
    if (file.chunks_under_way > 0 || (follower_ && follower_->holds(file))) return false;
    return file.is_read || file.open->reader->can_seek();
  }

  static bool is_less_needed(const SetFile& file, const SetFile& other) noexcept {
    if (file.is_read != other.is_read) return file.is_read;
    return file.is_read ? file.state.modified_ns < other.state.modified_ns : file.rank > other.rank;
  }

  [[nodiscard]] std::int64_t watermark() const noexcept {
    const std::optional<std::int64_t> held = follower_ ? follower_->held_watermark() : std::nullopt;
    const SetFile* first = files_.first();
    return first != nullptr ? std::min(first->rank, held.value_or(end_of_time)) : held.value_or(start_of_time);
  }

  mutable SetFiles files_;
  std::optional<FileFollower> follower_;
  std::size_t chunk_bytes_;
  bool keeps_order_;
  std::uint64_t size_bytes_ = 0;
  std::int64_t longest_delay_ = 0;
  char decimal_mark_ = 0;
  std::string decimal_mark_place_;
  /// The watermark of the last chunk.
  std::int64_t told_ = start_of_time;
  std::atomic<bool> is_caught_up_{false};
};

}  // namespace

std::unique_ptr<Reader> open_file_set(const InputPlan& input, const ReaderOptions& options) {
  return std::make_unique<FileSet>(input, options);
}

}  // namespace weir
