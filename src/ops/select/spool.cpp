#include "ops/select/spool.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <queue>

#include "core/error.hpp"
#include "cpu/cpu.hpp"
#include "io/files/temporary.hpp"

namespace mm {
namespace {

template <class T>
std::int64_t bytes_of(std::int64_t count) {
  return count * static_cast<std::int64_t>(sizeof(T));
}

// A partial file that is continued keeps whatever size it has grown to.
std::int64_t starting_bytes(const Destination& destination, std::int64_t least) {
  std::error_code missing;
  const auto size = std::filesystem::file_size(OutputFile::partial_path(destination.path), missing);
  if (destination.journal.blocks == 0 || missing) return least;
  return std::max(least, static_cast<std::int64_t>(size));
}

}  // namespace

// Reads one block's picks.
class Spool::Cursor {
 public:
  Cursor(const Spool& spool, std::span<const Extent> extents, std::int64_t room)
      : spool_(spool), extents_(extents), room_(room) {}

  // Those that come next. There are none only at the end.
  std::span<const Pick> ahead() {
    if (used_ == held_.size() && !extents_.empty()) {
      const Extent& extent = extents_.front();
      held_.resize(std::min(room_, extent.count - done_));
      spool_.read(held_.data(), bytes_of<Pick>(std::ssize(held_)),
                  extent.offset + bytes_of<Pick>(done_));
      used_ = 0;
      done_ += std::ssize(held_);
      if (done_ == extent.count) {
        extents_ = extents_.subspan(1);
        done_ = 0;
      }
    }
    return std::span(held_).subspan(used_);
  }

  void advance(std::size_t count) { used_ += count; }

 private:
  const Spool& spool_;
  std::span<const Extent> extents_;
  std::int64_t room_;
  std::int64_t done_ = 0;  // Of the first extent.
  std::vector<Pick> held_;
  std::size_t used_ = 0;
};

Spool::Spool(const Destination& destination, std::int64_t units, std::int64_t sealed)
    : output_(std::in_place, destination, starting_bytes(destination, bytes_of<Place>(units))),
      disk_(File::open(OutputFile::partial_path(destination.path))),
      end_(bytes_of<Place>(units)) {
  if (sealed == 0) return;
  const Place last = place_of(sealed - 1);
  end_ = last.offset + bytes_of<Extent>(last.extents);
}

Spool::Spool(std::int64_t bytes)
    : ram_(allocate_host(static_cast<std::size_t>(bytes))), ram_bytes_(bytes) {}

void Spool::append(std::int64_t unit, std::int64_t col, const void* picks, std::int64_t count) {
  const std::int64_t bytes = bytes_of<Pick>(count);
  std::unique_lock lock(mutex_);
  const std::int64_t offset = claim(bytes);
  Directory& extents = open_[unit];
  if (!extents.empty() && extents.back().col == col &&
      extents.back().offset + bytes_of<Pick>(extents.back().count) == offset) {
    extents.back().count += count;
  } else {
    extents.push_back({offset, count, col});
  }
  lock.unlock();
  write(picks, bytes, offset);
}

Directory Spool::seal(std::int64_t unit) {
  const std::scoped_lock lock(mutex_);
  Directory extents = std::move(open_[unit]);
  open_.erase(unit);
  std::ranges::stable_sort(extents, {}, &Extent::col);
  if (output_) {
    const std::int64_t bytes = bytes_of<Extent>(std::ssize(extents));
    const Place place{claim(bytes), std::ssize(extents)};
    write(extents.data(), bytes, place.offset);
    write(&place, sizeof place, bytes_of<Place>(unit));
  }
  return extents;
}

Spool::Place Spool::place_of(std::int64_t unit) const {
  Place place{};
  read(&place, sizeof place, bytes_of<Place>(unit));
  const std::int64_t size = disk_->size();
  if (place.offset <= bytes_of<Place>(unit) || place.offset > size || place.extents < 0 ||
      place.extents > (size - place.offset) / bytes_of<Extent>(1)) {
    damaged();
  }
  return place;
}

Directory Spool::directory(std::int64_t unit) const {
  const Place place = place_of(unit);
  Directory extents(place.extents);
  read(extents.data(), bytes_of<Extent>(place.extents), place.offset);
  for (const Extent& extent : extents) {
    if (extent.offset <= 0 || extent.count <= 0 ||
        extent.count > (place.offset - extent.offset) / bytes_of<Pick>(1)) {
      damaged();
    }
  }
  return extents;
}

void Spool::release() {
  const std::scoped_lock lock(mutex_);
  if (open_.empty()) end_ = 0;
}

std::vector<Spool::Cursor> Spool::cursors_of(const Directory& directory, std::int64_t bytes) const {
  std::vector<std::span<const Extent>> blocks;
  for (auto first = directory.begin(); first != directory.end();
       first += std::ssize(blocks.back())) {
    blocks.emplace_back(
        first, std::ranges::upper_bound(first, directory.end(), first->col, {}, &Extent::col));
  }
  std::vector<Cursor> cursors;
  cursors.reserve(blocks.size());
  for (const std::span<const Extent> extents : blocks) {
    const std::int64_t room = std::max<std::int64_t>(bytes / bytes_of<Pick>(std::ssize(blocks)), 1);
    cursors.emplace_back(*this, extents, room);
  }
  return cursors;
}

void Spool::replay_best(const Directory& directory, std::int64_t bytes, std::int64_t k,
                        const std::function<bool(const Pick&, const Pick&)>& precedes,
                        const Take& take) const {
  std::vector<Cursor> cursors = cursors_of(directory, bytes);
  std::vector<Pick> best;
  while (!cursors.front().ahead().empty()) {
    best.clear();
    for (Cursor& cursor : cursors) {
      const std::int64_t before = std::ssize(best);
      while (std::ssize(best) < before + k) {
        if (cursor.ahead().empty()) damaged();
        best.push_back(cursor.ahead().front());
        cursor.advance(1);
      }
      std::ranges::inplace_merge(best, best.begin() + before, precedes);
      best.resize(k);
    }
    take(best);
  }
}

void Spool::replay(const Directory& directory, std::int64_t bytes, const Take& take) const {
  std::vector<Cursor> cursors = cursors_of(directory, bytes);
  using Head = std::pair<std::int64_t, Cursor*>;  // With the index of its next pick.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (Cursor& cursor : cursors) heads.emplace(cursor.ahead().front().index, &cursor);
  while (!heads.empty()) {
    Cursor& cursor = *heads.top().second;
    heads.pop();
    std::span<const Pick> picks = cursor.ahead();
    if (!heads.empty()) {
      const std::int64_t other = heads.top().first;
      picks = {picks.begin(), std::find_if(picks.begin() + 1, picks.end(),
                                           [&](const Pick& pick) { return pick.index > other; })};
    }
    take(picks);
    cursor.advance(picks.size());
    if (!cursor.ahead().empty()) heads.emplace(cursor.ahead().front().index, &cursor);
  }
}

void Spool::damaged() const {
  fail(MATMILL_INVALID_ARGUMENT, "{} is damaged; start afresh with --from-scratch",
       disk_ ? disk_->path() : "the selection in memory");
}

// With the mutex held.
std::int64_t Spool::claim(std::int64_t bytes) {
  if (!disk_ && end_ + bytes > ram_bytes_) {
    std::string path;
    disk_.emplace(named_temporary("file of selected entries", path));
    unlink(path.c_str());
  }
  return std::exchange(end_, end_ + bytes);
}

void Spool::write(const void* data, std::int64_t bytes, std::int64_t offset) const {
  if (output_) {
    output_->write(data, bytes, offset);
    return output_->write_back(offset, offset + bytes);
  }
  const std::int64_t near = std::clamp<std::int64_t>(ram_bytes_ - offset, 0, bytes);
  if (near > 0) std::memcpy(static_cast<char*>(ram_.get()) + offset, data, near);
  if (near == bytes) return;
  disk_->write(static_cast<const char*>(data) + near, bytes - near, offset + near - ram_bytes_);
}

void Spool::read(void* data, std::int64_t bytes, std::int64_t offset) const {
  const std::int64_t near = std::clamp<std::int64_t>(ram_bytes_ - offset, 0, bytes);
  if (near > 0) std::memcpy(data, static_cast<const char*>(ram_.get()) + offset, near);
  if (near == bytes) return;
  disk_->read(static_cast<char*>(data) + near, bytes - near, offset + near - ram_bytes_);
}

}  // namespace mm
