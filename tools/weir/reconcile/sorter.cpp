#include "reconcile/sorter.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

namespace weir::reconcile {
namespace {

constexpr std::string_view elsewhere = " Give --temp-dir a folder with room for a copy of the input.";
/// Offsets within a run have 32 bits.
constexpr std::size_t most_memory_bytes = std::size_t{3} << 30U;

std::uint64_t start_of(std::string_view record) noexcept {
  std::uint64_t start = 0;
  for (std::size_t i = 0; i < sizeof start; ++i) {
    start = (start << 8U) | (i < record.size() ? static_cast<unsigned char>(record[i]) : 0U);
  }
  return start;
}

}  // namespace

FileHandle Workspace::new_file() const { return cli::temporary_file(folder, elsewhere); }

FileHandle Workspace::copy_of(const std::string& pipe) const { return cli::copy_of_pipe(pipe, folder, elsewhere); }

void Workspace::append(const FileHandle& file, std::string_view bytes) const {
  if (!write_all(file.get(), bytes)) cli::fail_io(folder + ": cannot write a temporary file", elsewhere);
}

class Sorter::RunReader {
 public:
  RunReader(const FileHandle& file, Run run, std::size_t block_bytes)
      : file_(&file), unread_(run), block_bytes_(block_bytes) {}

  [[nodiscard]] std::string_view record() const noexcept { return record_; }

  /// False at the end of the run.
  bool next() {
    if (at_ == buffer_.size() && unread_.begin == unread_.end) return false;
    std::uint32_t size = 0;
    std::memcpy(&size, take(sizeof size), sizeof size);
    record_ = {take(size), size};
    return true;
  }

 private:
  const char* take(std::size_t size) {
    if (buffer_.size() - at_ < size) refill(size);
    return buffer_.data() + std::exchange(at_, at_ + size);
  }

  void refill(std::size_t at_least) {
    buffer_.erase(0, std::exchange(at_, 0));
    std::size_t filled = buffer_.size();
    buffer_.resize(std::min<std::uint64_t>(std::max(at_least, block_bytes_), filled + unread_.end - unread_.begin));
    while (filled < buffer_.size()) {
      const ssize_t got =
          pread(file_->get(), buffer_.data() + filled, buffer_.size() - filled, static_cast<off_t>(unread_.begin));
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) cli::fail_io("A temporary file cannot be read back");
      filled += static_cast<std::size_t>(got);
      unread_.begin += static_cast<std::size_t>(got);
    }
  }

  const FileHandle* file_;
  Run unread_;
  std::size_t block_bytes_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::string_view record_;
};

Sorter::Sorter(Workspace workspace) : workspace_(std::move(workspace)) {
  const std::size_t bytes = workspace_.memory_bytes = std::min(workspace_.memory_bytes, most_memory_bytes);
  block_bytes_ = std::clamp<std::size_t>(bytes / 256, 4096, 262144);
  // Pages that are never touched cost nothing, and growing would hold two copies at once.
  held_.reserve(bytes / 4 * 3);
  entries_.reserve(bytes / 4 / sizeof(Entry));
}

void Sorter::add(std::string_view record) {
  const bool is_full = held_.size() + record.size() > held_.capacity() || entries_.size() == entries_.capacity();
  if (is_full && !entries_.empty()) spill();
  entries_.push_back(
      {start_of(record), static_cast<std::uint32_t>(held_.size()), static_cast<std::uint32_t>(record.size())});
  held_.insert(held_.end(), record.begin(), record.end());
}

void Sorter::drain(const RecordCallback& on_record) {
  if (runs_.empty()) return pass_held(on_record);
  spill();
  held_ = std::vector<char>();
  entries_ = std::vector<Entry>();
  const std::size_t most_runs = std::max<std::size_t>(2, workspace_.memory_bytes / block_bytes_);
  while (runs_.size() > most_runs) {
    const FileHandle file = std::move(file_);
    const std::vector<Run> runs = std::exchange(runs_, {});
    for (std::size_t first = 0; first < runs.size(); first += most_runs) {
      const auto some = std::span(runs).subspan(first, std::min(most_runs, runs.size() - first));
      write_run([&](const RecordCallback& write) { merge(file, some, write); });
    }
  }
  merge(file_, runs_, on_record);
}

void Sorter::pass_held(const RecordCallback& on_record) {
  std::sort(entries_.begin(), entries_.end(), [this](const Entry& left, const Entry& right) {
    return left.start != right.start ? left.start < right.start : record_of(left) < record_of(right);
  });
  for (const Entry& entry : entries_) on_record(record_of(entry));
  entries_.clear();
  held_.clear();
}

void Sorter::spill() {
  write_run([this](const RecordCallback& write) { pass_held(write); });
}

void Sorter::write_run(const std::function<void(const RecordCallback&)>& pass_records) {
  if (!file_) file_ = workspace_.new_file();
  const std::uint64_t begin = runs_.empty() ? 0 : runs_.back().end;
  Run run{begin, begin};
  std::string block;
  const auto write_block = [&] {
    workspace_.append(file_, block);
    run.end += block.size();
    block.clear();
  };
  pass_records([&](std::string_view record) {
    const auto size = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(record.size()));
    block.append(size.data(), size.size()).append(record);
    if (block.size() >= block_bytes_) write_block();
  });
  write_block();
  runs_.push_back(run);
}

void Sorter::merge(const FileHandle& file, std::span<const Run> runs, const RecordCallback& on_record) const {
  std::vector<RunReader> readers;
  for (const Run& run : runs) readers.emplace_back(file, run, block_bytes_);
  std::vector<RunReader*> heap;
  for (RunReader& reader : readers) {
    if (reader.next()) heap.push_back(&reader);
  }
  const auto is_later = [](const RunReader* left, const RunReader* right) { return left->record() > right->record(); };
  std::make_heap(heap.begin(), heap.end(), is_later);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), is_later);
    on_record(heap.back()->record());
    if (heap.back()->next()) {
      std::push_heap(heap.begin(), heap.end(), is_later);
    } else {
      heap.pop_back();
    }
  }
}

}  // namespace weir::reconcile
