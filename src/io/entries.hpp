// Where the result of top-k or a threshold goes. It comes in order: row after row, and within a row
// best first for top-k, or from left to right for a threshold.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "io/files/file.hpp"
#include "io/sink.hpp"

namespace mm {

struct EntriesShape {
  std::int64_t rows = 0;  // Of C.
  std::int64_t cols = 0;
  std::int64_t top_k = 0;  // 0 for a threshold.
  Type type = Type::f32;   // Of the values.
};

// The next few, of which there is at least one. For top-k they are whole rows, whose empty places
// have a column of -1.
struct Entries {
  std::int64_t count;
  const std::int64_t* rows;
  const std::int64_t* cols;
  const void* values;
  Type type;
};

using TakeEntries = std::function<void(const Entries&)>;

// A sink that is given entries as they are found, and cannot hold a matrix.
class EntrySink : public Sink {
 public:
  // Throws if such a result cannot be stored here.
  virtual void check(const EntriesShape& shape) const = 0;

  // Comes once in a job that is not refused, before any entries. A and B may have labels.
  [[nodiscard]] virtual TakeEntries open(const Source& a, const Source& b) const = 0;

  [[nodiscard]] std::unique_ptr<Writer> begin(std::int64_t rows, std::int64_t cols,
                                              Type type) const final;
};

// It leaves out empty places.
SinkPtr callback_sink(TakeEntries take);

// It gives the text of the CSV format.
SinkPtr csv_sink(std::function<void(std::string_view)> write);

// Two matrices in the same memory. A device fills those in its own by itself.
SinkPtr top_k_sink(const View& values, const View& indices);

// A whole result, for a format to print.
struct StoredEntries {
  EntriesShape shape;
  std::int64_t count;                              // Empty places included.
  std::function<void(const TakeEntries&)> replay;  // Gives them all.
  const Source& a;                                 // These two may have labels.
  const Source& b;
};

struct EntryFormat {
  void (*check)(const EntriesShape& shape, const std::string& path);  // May be null.
  void (*print)(const StoredEntries& entries, const File& out);
};

// By the path's extension. Throws if no format of that extension can hold such a result.
const EntryFormat& entry_format(const std::string& path, const EntriesShape& shape);

// The lines of the CSV format. It holds the labels of A's rows and of B's columns, if they have
// any.
class EntryLines {
 public:
  EntryLines(std::vector<std::string> row_labels, std::vector<std::string> col_labels)
      : row_labels_(std::move(row_labels)), col_labels_(std::move(col_labels)) {}

  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string text(const Entries& entries) const;

 private:
  std::vector<std::string> row_labels_;
  std::vector<std::string> col_labels_;
};

}  // namespace mm
