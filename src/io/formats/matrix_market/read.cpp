// Matrix Market: a banner, comments, a line of sizes, and then an entry on each line. An array's
// entries go down its columns; a coordinate matrix's each give their row and column, from 1.
#include <strings.h>

#include <fmt/ranges.h>

#include <charconv>
#include <utility>

#include "core/error.hpp"
#include "io/arrays/sparse.hpp"
#include "io/formats/module.hpp"
#include "io/formats/text/appender.hpp"
#include "io/formats/text/cell.hpp"

namespace mm {
namespace {

enum class Symmetry { general, symmetric, skew, hermitian };

struct Header {
  bool coordinate = false;
  int parts = 1;  // Numbers in an entry: none in a pattern, and two if complex.
  Symmetry symmetry = Symmetry::general;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t entries = 0;  // Of a coordinate matrix.

  [[nodiscard]] Type type() const { return parts == 2 ? Type::c128 : Type::f64; }
  bool operator==(const Header&) const = default;
};

// Adds numbers to those at any places in a file of f64, a sorted batch at a time.
class Scatter {
 public:
  Scatter(const File& file, const Room& room) : file_(file) {
    batch_.reserve(std::clamp<std::int64_t>(room.buffers / sizeof batch_[0], 1 << 12, 1 << 18));
  }

  void add(std::int64_t place, double number) {
    batch_.emplace_back(place, number);
    if (batch_.size() == batch_.capacity()) flush();
  }

  void flush() {
    const auto before = [](const auto& a, const auto& b) { return a.first < b.first; };
    if (!std::ranges::is_sorted(batch_, before)) std::ranges::sort(batch_, before);
    for (auto first = batch_.begin(); first != batch_.end();) {
      const std::int64_t start = first->first;
      auto last = first;
      while (last + 1 != batch_.end() && last[1].first - last->first < widest_gap &&
             last[1].first - start < longest_run) {
        ++last;
      }
      run_.resize(last->first - start + 1);
      const auto bytes = static_cast<std::int64_t>(run_.size() * sizeof(double));
      file_.read(run_.data(), bytes, start * size_of(Type::f64));
      for (; first <= last; ++first) {
        double& sum = run_[first->first - start];
        sum = sum == 0 ? first->second : sum + first->second;  // Keeps the sign of a zero.
      }
      file_.write(run_.data(), bytes, start * size_of(Type::f64));
    }
    batch_.clear();
  }

 private:
  static constexpr std::int64_t widest_gap = 512;
  static constexpr std::int64_t longest_run = 1 << 14;

  const File& file_;
  std::vector<std::pair<std::int64_t, double>> batch_;
  std::vector<double> run_;
};

class Parser {
 public:
  explicit Parser(const File& file) : file_(file) {
    std::string_view line;
    while (lines_.next(line) && trimmed(line).empty()) {
    }
    cells_ = Cells(line, ' ');
    cells_.take();
    choose({"matrix"});
    header.coordinate = choose({"array", "coordinate"}) == 1;
    const int field =
        choose({"pattern", "real", "complex", "integer", "double", "unsigned-integer"});
    header.parts = field > 2 ? 1 : field;
    header.symmetry =
        static_cast<Symmetry>(choose({"general", "symmetric", "skew-symmetric", "hermitian"}));
    if (header.parts == 0 && !header.coordinate) refuse("an array cannot be a pattern");

    if (!next_line()) refuse("the file ends before its sizes; copy or save it again");
    header.rows = count("a number of rows", 0, INT64_MAX);
    header.cols = count("a number of columns", 0, INT64_MAX);
    if (header.coordinate) header.entries = count("a number of entries", 0, INT64_MAX);
    if (header.symmetry != Symmetry::general && header.rows != header.cols) {
      refuse("only a square matrix can have a symmetry");
    }
  }

  Header header;

  // Stores an array by columns, and a coordinate matrix by rows.
  void read_entries(Temporary& out, const Room& room, const Poll& poll) {
    poll_ = &poll;
    if (!header.coordinate && header.symmetry == Symmetry::general) {
      read_array(out);
      return check_end();
    }
    Scatter scatter(out.file(), room);
    list_entries(
        [&](const Coordinate& entry) {
          const std::int64_t place = entry.row * header.cols + entry.col;
          if (header.parts < 2) return scatter.add(place, entry.value.real());
          scatter.add(2 * place, entry.value.real());
          scatter.add(2 * place + 1, entry.value.imag());
        },
        poll);
    scatter.flush();
  }

  // Of a coordinate matrix, or of the transpose of an array that has a symmetry.
  void list_entries(const AddCoordinate& add, const Poll& poll) {
    poll_ = &poll;
    header.coordinate ? read_coordinates(add) : read_triangle(add);
    check_end();
  }

  // Whether the first coordinates go down the columns, as most programs write them.
  bool starts_by_columns() {
    std::array<std::int64_t, 2> before{};
    std::array<bool, 2> sorted{true, true};
    for (int left = 4096; left > 0 && next_line(); --left) {
      for (std::size_t axis = 0; axis < 2; ++axis) {
        std::int64_t index = 0;
        if (!cells_.take_digits(index)) return false;
        sorted.at(axis) &= index >= std::exchange(before.at(axis), index);
      }
      cells_ = Cells("", ' ');
    }
    return sorted[1] && (!sorted[0] || before[1] < before[0]);
  }

 private:
  using Entry = std::array<double, 2>;

  void read_array(Temporary& out) {
    Appender numbers(out, header.type(), element_encoding(header.type()));
    for (std::int64_t left = header.rows * header.cols; left > 0; --left) {
      // Some programs put several entries on a line.
      if (!cells_.more()) next_entry();
      for (int part = 0; part < header.parts; ++part) numbers.add(number());
    }
    numbers.flush();
  }

  void read_triangle(const AddCoordinate& add) {
    for (std::int64_t col = 0; col < header.cols; ++col) {
      for (auto row = col + (header.symmetry == Symmetry::skew ? 1 : 0); row < header.rows; ++row) {
        next_entry();
        store(add, col, row, entry());
      }
    }
  }

  void read_coordinates(const AddCoordinate& add) {
    bool above = false;
    bool below = false;
    for (std::int64_t left = header.entries; left > 0; --left) {
      next_entry();
      const std::int64_t row = count("a row", 1, header.rows) - 1;
      const std::int64_t col = count("a column", 1, header.cols) - 1;
      above |= row < col;
      below |= row > col;
      if (above && below && header.symmetry != Symmetry::general) {
        refuse(
            "there are entries in both triangles; if all are listed, the banner must say general");
      }
      store(add, row, col, entry());
    }
  }

  // At a position in a stored line, and at its mirror image if there is a symmetry.
  void store(const AddCoordinate& add, std::int64_t line, std::int64_t position,
             const Entry& parts) const {
    const std::complex<double> value(parts[0], parts[1]);
    add({line, position, value});
    if (header.symmetry == Symmetry::general || line == position) return;
    add({position, line,
         header.symmetry == Symmetry::skew        ? -value
         : header.symmetry == Symmetry::hermitian ? std::conj(value)
                                                  : value});
  }

  void check_end() {
    if (next_line()) refuse("there are more entries than the sizes at the top say");
  }

  // Moves to the next line that is not blank or a comment, once the last is used up.
  bool next_line() {
    if (cells_.more()) refuse(fmt::format("{} is one too many", excerpt(cells_.take().text)));
    for (std::string_view line; lines_.next(line);) {
      cells_ = Cells(line, ' ');
      if (cells_.more() && cells_.first() != '%') return true;
    }
    cells_ = Cells("", ' ');
    return false;
  }

  void next_entry() {
    if (lines_.number() % 65536 == 0) (*poll_)();
    if (!next_line()) refuse("the file is cut short of its entries; copy or save it again");
  }

  int choose(std::initializer_list<const char*> words) {
    const std::string found(cells_.take().text);
    int index = 0;
    for (const char* word : words) {
      if (strcasecmp(found.c_str(), word) == 0) return index;
      ++index;
    }
    refuse(fmt::format("the banner has {} in place of {}", excerpt(found),
                       fmt::join(words.begin(), words.end(), " or ")));
  }

  std::int64_t count(std::string_view what, std::int64_t least, std::int64_t most) {
    std::int64_t value = 0;
    if (Cells rest = cells_; rest.take_digits(value) && value >= least && value <= most) {
      cells_ = rest;
      return value;
    }
    return unusual_count(what, least, most);
  }

  [[gnu::noinline]] std::int64_t unusual_count(std::string_view what, std::int64_t least,
                                               std::int64_t most) {
    const std::string_view text = cells_.take().text;
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size() && value >= least &&
        value <= most) {
      return value;
    }
    refuse(fmt::format("{} is not {}{}", excerpt(text), what,
                       most == INT64_MAX ? "" : fmt::format(" from {} to {}", least, most)));
  }

  double number() {
    double plain = 0;
    if (cells_.take_plain(plain, '.')) return plain;
    if (!cells_.more()) refuse("a number is missing");
    const std::string_view text = cells_.take().text;
    const Value value = parse_value(text, {});
    if (value.kind == Value::number || value.kind == Value::missing) return value.real;
    refuse(fmt::format("{} {}", excerpt(text), value.fault));
  }

  Entry entry() {
    Entry value{1, 0};
    for (int part = 0; part < header.parts; ++part) value[part] = number();
    return value;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(MATMILL_INVALID_ARGUMENT, "at line {} of {}, {}", lines_.number(), file_.path(), cause);
  }

  const File& file_;
  Lines lines_{file_, false};
  Cells cells_{"", ' '};
  const Poll* poll_ = nullptr;
};

SourcePtr open_matrix_market(File file, const FileOptions& options) {
  const Header header = Parser(file).header;
  Array array;
  array.shape = {header.rows, header.cols};
  array.column_major = !header.coordinate;
  array.encoding = element_encoding(header.type());
  Matrix matrix =
      matrix_of(file, array, options,
                header.coordinate ? "Matrix Market coordinates" : "Matrix Market array");

  // An entry takes two bytes or more, and a triangle has about half of them.
  const std::int64_t entries = header.rows * header.cols;
  if (header.coordinate ? header.entries > file.size() : entries - header.rows > file.size()) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is cut short: its {} bytes cannot hold the entries that it claims for {} x {}; copy "
         "or save it again",
         file.path(), file.size(), header.rows, header.cols);
  }
  const auto parse = [input = matrix.input, header](const std::function<void(Parser&)>& read) {
    const File text = input->open();
    Parser parser(text);
    if (parser.header != header) {
      fail(MATMILL_IO_ERROR, "{} changed while it was being read", text.path());
    }
    read(parser);
  };
  // With more than this share of its entries, a dense copy is about as small, and is quicker.
  const std::int64_t most = header.entries * (header.symmetry == Symmetry::general ? 1 : 2);
  if (header.coordinate && most < entries / 16 && (!options.store || entries > 1 << 20)) {
    const auto list = [=](const AddCoordinate& add, const Poll& poll) {
      parse([&](Parser& parser) { parser.list_entries(add, poll); });
    };
    // Then the copy need not be sorted. The entries are the same either way round.
    matrix.layout.column_major =
        header.symmetry == Symmetry::general && Parser(file).starts_by_columns();
    return coordinate_source(file, std::move(matrix), most, list);
  }
  const auto unpack = [=, name = file.path()](const Room& room, const Poll& poll) {
    Temporary copy(name, entries * size_of(header.type()), room.copy);
    parse([&](Parser& parser) { parser.read_entries(copy, room, poll); });
    return copy;
  };
  return unpacked_source(file, std::move(matrix), unpack);
}

const ModulePart part{"Matrix Market", {open_matrix_market}};

}  // namespace
}  // namespace mm
