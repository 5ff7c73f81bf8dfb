#include "ops/overflow/overflow.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/convert.hpp"
#include "io/format.hpp"
#include "ops/overflow/count.hpp"
#include "ops/overflow/narrowing.hpp"

namespace mm {
namespace {

bool is_finite(Scalar x) { return std::isfinite(x.real) && std::isfinite(x.imag); }

bool may_be_nonfinite(const SourceInfo& source, Type type) {
  return narrows(source, type) || (!source.generator && !source.holds_integers());
}

std::string cure_for(const Job& job) {
  const Type stored = job.stored_type();
  const Type sums = finish_type(job.product_type(), stored);
  if (stored == Type::f16) return "use --out-type f32";
  if (real_type(sums) != Type::f64) return is_complex(sums) ? "use --type c128" : "use --type f64";
  return stored != sums ? fmt::format("use --out-type {}", name(sums)) : "scale the inputs down";
}

}  // namespace

bool narrows_factors(const Job& job) {
  return narrows(job.a->info(), job.type) || narrows(job.b->info(), job.type);
}

bool can_overflow(const Job& job) {
  if (is_integer(job.stored_type()) || !is_finite(job.alpha) || !is_finite(job.beta)) return false;
  if (job.addend || narrows_factors(job)) return true;
  // Centring can double an entry, and a standardised one is below the root of m.
  const double entry = job.standardizes() ? 2 * std::sqrt(static_cast<double>(job.m()))
                                          : 2 * largest_entry(job.type);
  const double sum =
      makes_unit_vectors(job.normalize) ? 2 : 2 * entry * entry * static_cast<double>(job.k());
  const double room = std::min(largest_entry(job.stored_type()), largest_entry(Type::f32));
  return sum * std::max(1.0, std::hypot(job.alpha.real, job.alpha.imag)) > room;
}

Overflow::Overflow(const Job& job, const SinkInfo& sink, const Schedule& schedule, Device& device,
                   const Poll& poll)
    : job_(job),
      sink_(sink),
      schedule_(schedule),
      device_(device),
      scanner_(schedule.staging.bytes(), poll) {
  if (!can_overflow(job) || !job.addend || !sink.memory) return;
  if (job.addend->info().memory != sink.memory) return;
  addend_is_finite_ =
      !narrows(job.addend->info(), job.addend_type()) && count_in(job.addend).entries == 0;
  if (!addend_is_finite_) spoiled();
}

NonFinite Overflow::count_in(const SourcePtr& matrix) const {
  if (matrix->info().gpu) {
    const std::unique_ptr<Queue> queue = device_.make_queue();
    NonFiniteCounter counter(device_, *queue);
    counter.add(matrix->info().memory.value());
    return counter.counted();
  }
  std::mutex mutex;
  NonFinite all;
  scanner_.scan(*matrix, matrix->info().type, [&](const View& piece, const Window&) {
    const NonFinite found = count_nonfinite(piece);
    const std::scoped_lock lock(mutex);
    all += found;
  });
  return all;
}

NonFinite Overflow::count_resumed() const {
  NonFinite all;
  if (schedule_.blocks_resumed() == 0) return all;
  const SourcePtr stored =
      partial_source(schedule_.file.value().path, job_.m(), job_.n(), job_.out_type);
  std::mutex mutex;
  for (std::int64_t block = 0; block < schedule_.blocks_resumed(); ++block) {
    for (const Window& face : schedule_.plan.faces_of(schedule_.plan.step(block, 0).c)) {
      scanner_.scan(*stored, job_.out_type, face, [&](const View& piece, const Window&) {
        const NonFinite found = count_nonfinite(piece);
        const std::scoped_lock lock(mutex);
        all += found;
      });
    }
  }
  return all;
}

bool Overflow::is_missing(std::complex<double> x) const {
  if (!job_.missing) return false;
  return std::isnan(*job_.missing) ? std::isnan(x.real()) || std::isnan(x.imag())
                                   : x == *job_.missing;
}

// `factor` is A, or the transpose of B.
std::vector<bool> Overflow::spoiled_rows(const Source& factor, std::int64_t& narrowed) const {
  std::vector<bool> rows(factor.info().rows);
  if (job_.alpha == 0 || !may_be_nonfinite(factor.info(), job_.type)) return rows;
  std::vector<bool> features(job_.measures_features() ? job_.k() : 0);
  std::mutex mutex;
  scanner_.scan(factor, job_.type, [&](const View& piece, const Window& window) {
    std::unique_lock lock(mutex, std::defer_lock);
    for_each_nonfinite(factor, piece, window, [&](const NonFiniteEntry& entry) {
      if (is_missing(entry.value)) return;
      if (!lock) lock.lock();
      if (entry.narrowed) {
        ++narrowed;
        return;
      }
      rows[entry.row] = true;
      if (!features.empty()) features[entry.col] = true;
    });
  });
  if (std::ranges::count(features, true) == 0) return rows;
  if (job_.standardizes()) {
    rows.assign(rows.size(), true);
  } else {
    spoil_filled_rows(features, rows);
  }
  return rows;
}

// A missing cell gets its feature's mean, whatever that is.
void Overflow::spoil_filled_rows(const std::vector<bool>& features, std::vector<bool>& rows) const {
  std::mutex mutex;
  scanner_.scan(*job_.a, job_.type, [&](const View& piece, const Window& window) {
    for (std::int64_t j = 0; j < piece.cols; ++j) {
      for (std::int64_t i = 0; features[window.col + j] && i < piece.rows; ++i) {
        std::complex<double> x;
        convert(View::row_major(&x, Type::c128, 1, 1, 1), piece.block(i, j, 1, 1));
        if (!is_missing(x)) continue;
        const std::scoped_lock lock(mutex);
        rows[window.row + i] = true;
      }
    }
  });
}

const Overflow::Spoiled& Overflow::spoiled() {
  if (spoiled_) return *spoiled_;
  Spoiled found{spoiled_rows(*job_.a, narrowed_[0]), {}, {}};
  found.cols = job_.gram ? found.rows : spoiled_rows(*transposed_source(job_.b), narrowed_[1]);
  if (job_.addend && !addend_is_finite_ &&
      may_be_nonfinite(job_.addend->info(), job_.addend_type())) {
    std::mutex mutex;
    scanner_.scan(*job_.addend, job_.addend_type(), [&](const View& piece, const Window& window) {
      for_each_nonfinite(*job_.addend, piece, window, [&](const NonFiniteEntry& entry) {
        const std::scoped_lock lock(mutex);
        if (entry.narrowed) {
          ++narrowed_[2];
        } else if (!found.rows[entry.row] && !found.cols[entry.col]) {
          found.addend += {1, std::isinf(std::abs(entry.value)) ? 1 : 0};
        }
      });
    });
  }
  return spoiled_.emplace(std::move(found));
}

void Overflow::add_infinite_pick(std::int64_t row, std::int64_t col) {
  if (!can_overflow(job_) || spoiled().rows[row] || spoiled().cols[col]) return;
  double added = 0;
  if (spoiled().addend.entries > 0) {
    job_.addend->read(View::row_major(&added, Type::f64, 1, 1, 1), row, col);
  }
  if (std::isfinite(added)) ++entries_;
}

void Overflow::add_picks_on_device() {
  const SourcePtr on_device = memory_source(sink_.top_k.value().values);
  if (count_in(on_device).infinite == 0) return;
  const SourcePtr values = readable_on_host(on_device, device_);
  const SourcePtr indices = readable_on_host(memory_source(sink_.top_k.value().indices), device_);
  const std::int64_t k = job_.top_k;
  const std::int64_t band = ceil_div(std::int64_t{1} << 13, k);
  std::vector<double> some_values(band * k);
  std::vector<std::int64_t> cols(band * k);
  for (std::int64_t top = 0; top < job_.m(); top += band) {
    const std::int64_t rows = std::min(band, job_.m() - top);
    values->read(View::row_major(some_values.data(), Type::f64, rows, k, k), top, 0);
    indices->read(View::row_major(cols.data(), Type::i64, rows, k, k), top, 0);
    for (std::int64_t i = 0; i < rows * k; ++i) {
      if (std::isinf(some_values[i])) add_infinite_pick(top + i / k, cols[i]);
    }
  }
}

void Overflow::account(NonFinite counted) {
  if (!can_overflow(job_)) return;
  if (job_.selects()) {
    // Here the devices counted in the panels, since NaN is never picked and would go unseen.
    if (counted.entries > 0 || (schedule_.blocks_resumed() > 0 && narrows_factors(job_))) spoiled();
    if (sink_.top_k && sink_.gpu) add_picks_on_device();
    return;
  }
  counted += count_resumed();
  if (counted.entries == 0) return;
  const Spoiled& found = spoiled();
  if (makes_unit_vectors(job_.normalize) || job_.masks()) {
    // Zero-norm and spoiled vectors give NaN, as do pairs that share too little. So only infinities
    // can be from overflow.
    entries_ = counted.infinite - found.addend.infinite;
  } else {
    const std::int64_t sound =
        std::ranges::count(found.rows, false) * std::ranges::count(found.cols, false);
    entries_ = counted.entries - (job_.m() * job_.n() - sound) - found.addend.entries;
  }
  entries_ = std::max<std::int64_t>(entries_, 0);
}

std::string Overflow::warnings() const {
  std::string text =
      narrowing_warning(narrowed_[0], job_.swapped ? "B" : "A", job_.a->info(), job_.type) +
      narrowing_warning(narrowed_[1], job_.swapped ? "A" : "B", job_.b->info(), job_.type);
  if (job_.addend) {
    text += narrowing_warning(narrowed_[2], "the addend", job_.addend->info(), job_.addend_type());
  }
  if (entries_ == 0) return text;
  const bool one = entries_ == 1;
  const std::string count = fmt::format("{} {} of the result", entries_, one ? "entry" : "entries");
  if (!text.empty())
    return text + fmt::format("{} {} NaN or infinite\n", count, one ? "is" : "are");
  const Type sums = finish_type(job_.product_type(), job_.stored_type());
  const Type narrowest =
      std::min(job_.stored_type(), is_integer(sums) ? Type::f32 : sums,
               [](Type x, Type y) { return largest_entry(x) < largest_entry(y); });
  return fmt::format("{} overflowed {}, though {} inputs are finite; {}\n", count, name(narrowest),
                     one ? "its" : "their", cure_for(job_));
}

}  // namespace mm
