#include "io/binary/weir_frames.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/checksum.hpp"

namespace weir::binary {

bool FrameReader::fill(std::size_t size) {
  while (pending_.size() < size && !at_end_) {
    const std::size_t missing = size - pending_.size();
    char* to = pending_.room(missing);
    const std::optional<std::size_t> got =
        file_.is_live() ? file_.read_next(to, missing) : file_.read_at(offset_ + pending_.size(), to, missing);
    if (!got) return false;
    at_end_ = *got == 0;
    pending_.commit(to + *got);
  }
  return pending_.size() == size;
}

bool FrameReader::require(std::size_t size) {
  if (fill(size)) return true;
  if (at_end_) throw cut(offset_ + pending_.size(), rows_);
  return false;
}

void FrameReader::consume(std::size_t size) noexcept {
  offset_ += size;
  pending_.clear();
}

bool FrameReader::read_preamble() {
  static_cast<void>(fill(preamble_bytes));
  if (!magic.starts_with(pending_.view().substr(0, magic.size()))) {
    throw Error(ErrorKind::data, file_.place() +
                                     ": not a .weir file, or damaged at offset 0: it lacks the signature. "
                                     "If it is text, set its format to csv, tsv or jsonl.");
  }
  if (!require(preamble_bytes)) return false;
  const auto found = weir::load<std::uint32_t>(pending_.data() + magic.size());
  if (found == 0 || found > version) {
    throw Error(ErrorKind::data, fmt::format("{}: it has format version {}, and this weir reads versions 1 to {}. "
                                             "A newer weir wrote it, or it is damaged at offset {}.",
                                             file_.place(), found, version, magic.size()));
  }
  consume(preamble_bytes);
  return true;
}

bool FrameReader::read_header() {
  if (stage_ == Stage::preamble && read_preamble()) stage_ = Stage::schema;
  if (Block frame; stage_ == Stage::schema && next_frame(frame)) {
    load(frame);
    try {
      if (frame.head.rows != 0) throw Damage("its schema is missing");
      schema_ = read_schema(frame.payload.view());
    } catch (const Damage& damage) {
      throw damaged(frame.offset, damage.what());
    }
    stage_ = Stage::blocks;
  }
  return stage_ >= Stage::blocks;
}

bool FrameReader::next_frame(Block& block) {
  if (!head_) {
    if (!require(sizeof(FrameHead))) return false;
    const auto head = weir::load<FrameHead>(pending_.data());
    if (!is_intact(head)) throw damaged(offset_, "the head of a block fails its checksum");
    if (head.rows_before != rows_) throw damaged(offset_, "a block is missing or out of place");
    if (head.payload_bytes > max_payload_bytes || head.rows * schema_.size() > max_block_cells) {
      throw damaged(offset_, "a block is larger than the format allows");
    }
    head_ = head;
    consume(sizeof head);
  }
  // A file's payloads are left for the workers to read side by side.
  if (file_.is_live()) {
    if (!require(head_->payload_bytes)) return false;
    std::swap(block.payload, pending_);
  }
  block.head = *std::exchange(head_, std::nullopt);
  block.offset = offset_ - sizeof(FrameHead);
  consume(block.head.payload_bytes);
  rows_ += block.head.rows;
  return true;
}

void FrameReader::resume(const FrameMark& mark) noexcept {
  if (mark.offset == 0) return;
  offset_ = accounted_bytes_ = mark.offset;
  rows_ = mark.rows;
  if (mark.has_ended != 0) stage_ = Stage::after_end;
}

Claim FrameReader::next(Block& block) {
  if (stage_ == Stage::after_end) {
    if (fill(1)) throw damaged(offset_, "data follows its end marker, as when two files are joined");
    return at_end_ ? Claim::ended : Claim::nothing_yet;
  }
  if (!next_frame(block)) return Claim::nothing_yet;
  if (block.head.rows == 0) {
    if (block.head.payload_bytes != 0) throw damaged(block.offset, "a block has no rows");
    stage_ = Stage::after_end;
  }
  block.input_bytes = offset_ - std::exchange(accounted_bytes_, offset_);
  return Claim::chunk;
}

void FrameReader::load(Block& block) const {
  if (!file_.is_live()) {
    const std::uint64_t start = block.offset + sizeof(FrameHead);
    block.payload.clear();
    char* to = block.payload.room(block.head.payload_bytes);
    const std::size_t got = file_.read_at(start, to, block.head.payload_bytes);
    if (got < block.head.payload_bytes) throw cut(start + got, block.head.rows_before);
    block.payload.commit(to + got);
  }
  if (checksum(block.payload.view()) != block.head.payload_checksum) {
    throw damaged(block.offset, fmt::format("the block from there to offset {} fails its checksum",
                                            block.offset + sizeof(FrameHead) + block.head.payload_bytes));
  }
}

Error FrameReader::damaged(std::uint64_t offset, std::string_view what) const {
  return {ErrorKind::data,
          fmt::format("{}: damaged at offset {}: {}. Copy or write it again.", file_.place(), offset, what)};
}

Error FrameReader::cut(std::uint64_t end, std::uint64_t rows_before) const {
  return {ErrorKind::data, fmt::format("{}: cut short at offset {}, after {} whole rows: its end marker is missing. "
                                       "Its writer was stopped or has not finished; copy or write it again.",
                                       file_.place(), end, rows_before)};
}

}  // namespace weir::binary
