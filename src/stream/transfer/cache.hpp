// RAM as a cache over disk, for inputs that a plan passes over more than once, or in short runs.
//
// A plan's order is known, so nothing is evicted by guesswork. The operand that a run of blocks has
// in common is wanted one strip at a time, and the other one whole, again and again. Call either a
// region: the cache keeps its first stored lines, which it reads whole and so in the file's order.
#pragma once

#include <cstdint>

#include "io/source.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

// When a band that is held gives way at once to another that is wanted. Otherwise the other is read
// uncached, until that has cost as much as fetching it while nobody wanted the first.
enum class Eviction { always, forwards, reluctant };

struct Kept {
  std::int64_t rows = 0;  // Of a region.
  std::int64_t cols = 0;
  bool column_major = false;
  std::int64_t lines = 0;
  std::int64_t bytes = 0;
  bool ahead = false;   // There is room for two strips, and the next is read while one is in use.
  int more_strips = 0;  // Beyond those, for devices that are at work on different ones.
  Eviction eviction = Eviction::always;

  [[nodiscard]] double share() const;  // Of the operand, from 0 to 1.

  // How many times over the file is read, for that many passes over the operand.
  [[nodiscard]] double readings(double passes) const { return share() + (1 - share()) * passes; }
};

struct Caching {
  Kept a;
  Kept b;

  [[nodiscard]] std::int64_t bytes() const { return a.bytes + b.bytes; }
};

// How a process that shares a job goes through its blocks.
struct SharedOrder {
  int strips = 1;         // In use at once.
  std::int64_t lane = 0;  // The rows or columns of C, across the strips, that it mostly works on.
  bool skips = false;     // Other processes take some of the strips.
};

// Spends plan.work.cache_bytes where they save the most reading. It has no effect on the result.
Caching caching_of(const Plan& plan, const std::optional<SharedOrder>& shared = {});

// Holds kept.bytes. It is to be read as `type` only.
SourcePtr cached_source(SourcePtr source, Type type, const Kept& kept);

// The same plan, reading through such sources.
Plan cached_plan(Plan plan, const Caching& caching);

}  // namespace mm
