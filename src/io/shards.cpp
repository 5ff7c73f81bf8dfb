// Several matrices read as one. They are joined by rows; a join by columns is the transpose of
// that.
#include <algorithm>

#include "core/checked.hpp"
#include "core/error.hpp"
#include "io/arrays/array.hpp"
#include "io/files/journal.hpp"

namespace mm {
namespace {

constexpr std::int64_t most_noted = 3;

class JoinedSource final : public Source {
 public:
  // `axis` is the caller's, for messages.
  JoinedSource(std::vector<SourcePtr> shards, Axis axis, const std::string& name)
      : shards_(std::move(shards)), across_(axis == Axis::rows ? "column" : "row") {
    const SourceInfo& first = shards_.front()->info();
    info_.name = name;
    info_.description =
        fmt::format("{}, from {} to {}; the first is {}", counted(std::ssize(shards_), "shard"),
                    first.name, shards_.back()->info().name, first.description);
    info_.cols = first.cols;
    info_.type = first.type;
    info_.integers = first.integers;
    info_.integer_bits = first.integer_bits;
    info_.column_major = first.column_major;
    info_.file = first.file;
    info_.transposed = axis == Axis::cols;  // It is turned back once it is joined.
    std::int64_t noted = 0;
    for (const SourcePtr& shard : shards_) {
      add(shard->info());
      if (!shard->info().notes.empty() && ++noted <= most_noted) info_.notes += shard->info().notes;
    }
    if (noted > most_noted) {
      info_.notes += fmt::format("{}: the notes on {} are left out\n", name,
                                 counted(noted - most_noted, "more shard"));
    }
    check_labels();
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    auto index = static_cast<std::size_t>(std::ranges::upper_bound(ends_, row) - ends_.begin());
    for (std::int64_t done = 0; done < dst.rows; ++index) {
      const Source& shard = *shards_[index];
      const std::int64_t left = ends_[index] - (row + done);
      const std::int64_t rows = std::min(left, dst.rows - done);
      shard.read(dst.block(done, 0, rows, dst.cols), shard.info().rows - left, col);
      done += rows;
    }
  }

  [[nodiscard]] std::string identity() const override {
    std::string all;
    for (const SourcePtr& shard : shards_) {
      const std::string one = shard->identity();
      if (one.empty()) return {};
      all += one + "\n";
    }
    return fmt::format("{} x {} in {} with digest {}", info_.rows, info_.cols,
                       counted(std::ssize(shards_), "shard"), digest(all));
  }

  void check_unchanged() const override {
    for (const SourcePtr& shard : shards_) shard->check_unchanged();
  }

  void prepare(const Poll& poll) const override {
    for (const SourcePtr& shard : shards_) shard->prepare(poll);
  }

  [[nodiscard]] std::int64_t fit(const Room& room) const override {
    std::int64_t held = 0;
    for (const SourcePtr& shard : shards_) held += shard->fit({room.copy - held, room.buffers});
    return held;
  }

  [[nodiscard]] SourcePtr cut(const Window& window) const override {
    std::vector<SourcePtr> parts;
    for (std::size_t index = 0; index < shards_.size(); ++index) {
      const std::int64_t start = ends_[index] - shards_[index]->info().rows;
      const std::int64_t top = std::max(start, window.row);
      const std::int64_t rows = std::min(ends_[index], window.row + window.rows) - top;
      if (rows <= 0) continue;
      parts.push_back(window_source(shards_[index], {top - start, window.col, rows, window.cols}));
    }
    return std::make_shared<JoinedSource>(std::move(parts), Axis::rows, info_.name);
  }

  // Packed shards can be joined only line to line.
  [[nodiscard]] SourcePtr in_form(Form form) const override {
    std::vector<SourcePtr> others;
    for (const SourcePtr& shard : shards_) {
      const SourcePtr other = shard->in_form(form);
      if (form == Form::packed && (!other || shard->info().column_major)) return nullptr;
      others.push_back(other ? other : shard);
    }
    if (others == shards_) return nullptr;
    const Axis axis = info_.transposed ? Axis::cols : Axis::rows;
    return std::make_shared<JoinedSource>(std::move(others), axis, info_.name);
  }

  [[nodiscard]] bool reads(const FileId& file) const override {
    return std::ranges::any_of(shards_, [&](const SourcePtr& shard) { return shard->reads(file); });
  }

  // The rows of a shard with no labels get empty ones, if another has some.
  [[nodiscard]] std::vector<std::string> labels(Axis axis) const override {
    std::vector<std::string> all;
    for (std::size_t index = 0; index < shards_.size(); ++index) {
      std::vector<std::string> some = shards_[index]->labels(axis);
      if (some.empty()) continue;
      if (axis == Axis::cols) return some;
      all.resize(info_.rows);
      std::ranges::move(some, all.begin() + (ends_[index] - std::ssize(some)));
    }
    return all;
  }

 private:
  void add(const SourceInfo& shard) {
    if (shard.cols != info_.cols) {
      fail(MATMILL_INVALID_ARGUMENT, "{} cannot be joined: {} has {}, but {} has {}", info_.name,
           shards_.front()->info().name, counted(info_.cols, across_), shard.name, shard.cols);
    }
    const std::optional<std::int64_t> rows = checked_sum(info_.rows, shard.rows);
    if (!rows) fail(MATMILL_INVALID_ARGUMENT, "the size of {} overflows 64 bits", info_.name);
    auto& [row_digest, col_digest] = info_.label_digests;
    if (shard.label_digests[0] != 0) {
      row_digest = (row_digest + info_.rows) * 0x100000001b3 + shard.label_digests[0];
    }
    if (col_digest == 0) col_digest = shard.label_digests[1];
    info_.rows = *rows;
    ends_.push_back(*rows);
    info_.type = common_type(info_.type, shard.type);
    if (shard.integers != info_.integers) {
      info_.integers = shard.integers && info_.integers ? std::optional(Type::i64) : std::nullopt;
    }
    info_.integer_bits = std::max(info_.integer_bits, shard.integer_bits);
    info_.file_bytes += shard.file_bytes;
    info_.line_bytes = std::max(info_.line_bytes, shard.line_bytes);
  }

  // Shards whose columns are in different orders would otherwise be joined without a word.
  void check_labels() const {
    std::vector<std::string> wanted;
    std::string_view owner;
    for (const SourcePtr& shard : shards_) {
      std::vector<std::string> found = shard->labels(Axis::cols);
      if (found.empty()) continue;
      if (wanted.empty()) {
        wanted = std::move(found);
        owner = shard->info().name;
      } else if (const auto [a, b] = std::ranges::mismatch(wanted, found); a != wanted.end()) {
        fail(MATMILL_INVALID_ARGUMENT,
             "{} cannot be joined: {} {} is {:?} in {}, but {:?} in {}; give them the same labels "
             "in the same order, or to join them by position, add the option labels=no",
             info_.name, across_, a - wanted.begin() + 1, *a, owner, *b, shard->info().name);
      }
    }
  }

  std::vector<SourcePtr> shards_;
  std::string_view across_;
  std::vector<std::int64_t> ends_;  // The row after each shard's last.
  SourceInfo info_;
};

}  // namespace

SourcePtr joined_source(std::vector<SourcePtr> shards, Axis axis, const std::string& name) {
  if (shards.empty()) fail(MATMILL_INVALID_ARGUMENT, "{} has no shards", name);
  for (SourcePtr& shard : shards) {
    shard = with_rows(axis == Axis::cols ? transposed_source(shard) : shard, 1);
  }
  const SourcePtr joined = std::make_shared<JoinedSource>(std::move(shards), axis, name);
  return axis == Axis::cols ? transposed_source(joined) : joined;
}

}  // namespace mm
