#include "summa/feed.hpp"

#include "core/convert.hpp"

namespace mm::summa {
namespace {

constexpr int outbox = 2;
constexpr int inbox = 3;

View packed(std::byte* data, Type type, std::int64_t rows, std::int64_t cols) {
  return {data, type, rows, cols, 1, rows};
}

std::span<std::byte> bytes_of(const View& view) {
  return {static_cast<std::byte*>(view.data),
          static_cast<std::size_t>(view.rows * view.cols * size_of(view.type))};
}

}  // namespace

Feed::Feed(const Grid& grid, const Spread& operand, const Axis& target)
    : grid_(grid),
      operand_(operand),
      target_(target),
      team_(grid.along(1 - target.dimension)),
      in_place_(operand.cols.size == 0 ||
                (operand.cols.replicated() && operand.rows.lies_like(target))),
      height_(target.count(grid.place()[target.dimension])) {
  if (in_place_) return;
  outgoing_ = shared(operand.rows, target);
  incoming_ = shared(target, operand.rows);
}

std::vector<Feed::Shared> Feed::shared(const Axis& own, const Axis& other) const {
  std::vector<Shared> by_place(other.places);
  std::int64_t row = 0;
  const auto deal = [&](std::int64_t index, std::int64_t length) {
    for (int place = 0; place < other.places; ++place) {
      std::vector<Run>& runs = by_place[place].runs;
      other.for_each_run(place, index, index + length, [&](std::int64_t from, std::int64_t count) {
        const std::int64_t first = row + from - index;
        if (runs.empty() || runs.back().first + runs.back().count != first) {
          runs.push_back({first, 0});
        }
        runs.back().count += count;
        by_place[place].count += count;
      });
    }
    row += length;
  };
  own.for_each_run(grid_.place()[own.dimension], 0, own.size, deal);
  return by_place;
}

std::array<std::int64_t, 4> Feed::buffer_bytes(std::int64_t depth) const {
  if (in_place_) return {};
  const std::int64_t element = size_of(operand_.local.type);
  const auto box = [&](const std::vector<Shared>& places) {
    return std::ranges::max_element(places, {}, &Shared::count)->count * slice({0, depth}, 0).end *
           element;
  };
  const std::int64_t panel = height_ * depth * element;
  return {panel, depth < operand_.cols.size ? panel : 0, box(outgoing_), box(incoming_)};
}

std::int64_t Feed::bytes(std::int64_t depth) const {
  std::int64_t total = 0;
  for (const std::int64_t each : buffer_bytes(depth)) total += each;
  return total;
}

void Feed::allocate(std::int64_t depth) {
  std::ranges::transform(buffer_bytes(depth), buffers_.begin(), [](std::int64_t size) {
    return std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(size));
  });
}

Feed::Range Feed::slice(const Range& step, int member) const {
  const std::int64_t each = (step.end - step.begin + team_.size() - 1) / team_.size();
  return {std::min(step.begin + member * each, step.end),
          std::min(step.begin + (member + 1) * each, step.end)};
}

// Of the copies of a replicated entry, the nearest is sent.
bool Feed::supplies(const Place& sender, const Place& receiver) const {
  const auto along = [&](const Axis& axis) {
    return !axis.replicated() || sender[axis.dimension] == receiver[axis.dimension];
  };
  return along(operand_.rows) && along(operand_.cols);
}

// Fills the outbox with what this rank holds of the receiver's slice.
View Feed::pack(const Range& step, const Place& receiver) const {
  if (!supplies(grid_.place(), receiver)) return {};
  const Shared& rows = outgoing_[receiver[target_.dimension]];
  const Range range = slice(step, receiver[1 - target_.dimension]);
  const int place = grid_.place()[operand_.cols.dimension];
  const std::int64_t col = operand_.cols.before(range.begin, place);
  const View box = packed(buffers_[outbox].get(), operand_.local.type, rows.count,
                          operand_.cols.before(range.end, place) - col);
  if (box.empty()) return box;
  std::int64_t row = 0;
  for (const Run& run : rows.runs) {
    convert(box.block(row, 0, run.count, box.cols),
            operand_.local.block(run.first, col, run.count, box.cols));
    row += run.count;
  }
  return box;
}

// In round r every rank sends to the one r after it, so each send meets its receive.
void Feed::collect(const Range& step, const View& panel, std::size_t message_bytes) const {
  const Communicator& all = grid_.all();
  const Range own = slice(step, team_.rank());
  for (int round = 0; round < all.size(); ++round) {
    const int to = (all.rank() + round) % all.size();
    const int from = (all.rank() - round + all.size()) % all.size();
    const Place sender = grid_.place_of(from);
    const Shared& rows = incoming_[sender[operand_.rows.dimension]];
    const int place = sender[operand_.cols.dimension];
    const View out = pack(step, grid_.place_of(to));
    const View in =
        packed(buffers_[round == 0 ? outbox : inbox].get(), panel.type,
               supplies(sender, grid_.place()) ? rows.count : 0,
               operand_.cols.before(own.end, place) - operand_.cols.before(own.begin, place));
    if (round > 0) all.exchange(bytes_of(out), to, bytes_of(in), from, message_bytes);
    if (in.empty()) continue;

    std::int64_t col = 0;
    operand_.cols.for_each_run(place, own.begin, own.end, [&](std::int64_t k, std::int64_t cols) {
      std::int64_t row = 0;
      for (const Run& run : rows.runs) {
        convert(panel.block(run.first, k - step.begin, run.count, cols),
                in.block(row, col, run.count, cols));
        row += run.count;
      }
      col += cols;
    });
  }
}

View Feed::fetch(std::int64_t begin, std::int64_t depth, std::size_t message_bytes) {
  const Type type = operand_.local.type;
  if (in_place_) {
    return operand_.local.empty() ? packed(nullptr, type, height_, depth)
                                  : operand_.local.block(0, begin, height_, depth);
  }
  const Range step{begin, begin + depth};
  const View panel = packed(buffers_[turn_].get(), type, height_, depth);
  turn_ = 1 - turn_;
  collect(step, panel, message_bytes);
  for (int member = 0; member < team_.size(); ++member) {
    const Range range = slice(step, member);
    team_.broadcast(bytes_of(panel.block(0, range.begin - begin, height_, range.end - range.begin)),
                    member, message_bytes);
  }
  return panel;
}

}  // namespace mm::summa
