// Delimited text. Its shape is known only at its end, so it is parsed as it is opened.
#include <cfenv>

#include "core/error.hpp"
#include "io/module/appender.hpp"
#include "io/module/formats.hpp"
#include "io/module/table.hpp"

namespace mm {
namespace {

// Counts things of one kind for a note, and remembers where the first was.
struct Tally {
  std::int64_t count = 0;
  std::int64_t line = 0;

  void add(std::int64_t at) {
    if (count++ == 0) line = at;
  }
};

// Thrown when the file shows what its first lines did not, so that it is read again.
struct FoundComplex : std::exception {};
struct FoundFilledColumn : std::exception {};

// One pass over the rows. `numbers` and `labels` get what they name, unless they are null.
class Pass {
 public:
  Pass(const File& file, const Table& table, bool complex, Appender* numbers,
       std::vector<std::string>* labels)
      : file_(file), table_(table), complex_(complex), numbers_(numbers), labels_(labels) {
    std::string_view line;
    while (lines_.next(line)) {
      if (lines_.number() > table.skipped_lines && !skip(line)) read_row(line);
    }
  }

  [[nodiscard]] std::int64_t rows() const { return rows_; }

  // Throws if the last row might be totals, which are no part of the matrix.
  void check_totals() const {
    if (rows_ < 2 || !is_named({last_label_}, {"total", "totals", "grand total", "sum", "all"}))
      return;
    fail(MATMILL_INVALID_ARGUMENT,
         "the last row of {0}, {1}, could be totals or data; write {0}:totals=yes or {0}:totals=no",
         file_.path(), excerpt(last_label_));
  }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> notes = table_.notes;
    const auto note = [&](const Tally& tally, std::string_view noun, fmt::string_view text) {
      if (tally.count == 0) return;
      notes.push_back(fmt::format(fmt::runtime(text), counted(tally.count, noun), tally.line));
    };
    note(comments_, "comment", "skipped {}, from line {}");
    note(blanks_, "blank row", "skipped {}, from line {}");
    note(footers_, "line", "skipped {} of text below the table, from line {}");
    note(missing_, "missing value", "read {} as NaN, from line {}");
    return notes;
  }

 private:
  // The column from which on Cells::take_short may be used.
  [[nodiscard]] std::int64_t first_short() const {
    const std::vector<Table::Role>& roles = table_.roles;
    if (!plain_ || complex_ || std::fegetround() != FE_TONEAREST) return std::ssize(roles);
    return roles.rend() - std::find_if(roles.rbegin(), roles.rend(),
                                       [](Table::Role role) { return role != Table::number; });
  }

  // Whether the line holds no row.
  bool skip(std::string_view line) {
    if (!line.empty() && (line[0] == '-' || (line[0] >= '0' && line[0] <= '9'))) return false;
    const std::int64_t number = lines_.number();
    if (is_comment(line)) {
      if (octave_ && line.starts_with("# type: ")) check_octave(line);
      comments_.add(number);
      return true;
    }
    Cell only;
    std::int64_t count = 0;
    for (Cells cells(line, table_.delimiter); cells.more(); ++count) {
      const Cell cell = cells.take();
      // pandas writes a missing value that is alone on its line as "".
      if (cell.text.empty() && !(cell.quoted && table_.roles.size() == 1)) continue;
      if (parse_value(cell.text, table_.notation).kind != Value::text) {
        if (table_.delimiter != ' ' || only.text.empty() || table_.index) return false;
      }
      if (!only.text.empty() && table_.delimiter != ' ') return false;
      if (only.text.empty()) only = cell;
    }
    if (only.text.empty()) {
      if (!trimmed(line).empty()) blanks_.add(number);
      if (trimmed(line).empty() && rows_ > 0) last_blanks_.add(number);
      return true;
    }
    // A remark below the table. With a cell for each column, it could be a row.
    const std::int64_t width = std::ssize(table_.roles);
    const bool may_be_row =
        count == width && (table_.index || width == 1 || table_.delimiter == ' ');
    if (may_be_row || rows_ == 0) return false;
    check_utf8(line, file_, number);
    if (footers_.count == 0) footer_ = excerpt(line);
    footers_.add(number);
    return true;
  }

  // Octave's own text sets its variables one below another, and some of them are not as they look.
  void check_octave(std::string_view type) const {
    const auto has = [&](const char* word) { return type.find(word) != std::string_view::npos; };
    if (rows_ == 0 && !has("sparse") && !has("diagonal") && !has("permutation") && !has("range"))
      return;
    fail(MATMILL_INVALID_ARGUMENT,
         "line {} of {} starts {}; in Octave, save one matrix with dlmwrite('a.csv', full(A))",
         lines_.number(), file_.path(),
         rows_ > 0 ? "a second variable" : "a variable that is not stored in full");
  }

  void read_row(std::string_view line) {
    if (footers_.count > 0) {
      fail(MATMILL_INVALID_ARGUMENT,
           "line {} of {} is {}, between rows of numbers; remove it, or start it with '# '",
           footers_.line, file_.path(), footer_);
    }
    // Empty lines at the end of a file are not worth a note.
    if (last_blanks_.count > 0) {
      if (blanks_.count == 0) blanks_.line = last_blanks_.line;
      blanks_.count += std::exchange(last_blanks_, {}).count;
    }
    ++rows_;
    Cells cells(line, table_.delimiter);
    const char decimal = table_.notation.decimal;
    const std::int64_t width = std::ssize(table_.roles);
    std::int64_t column = 0;
    int misses = 0;  // In a row of long numbers, the search for short ones is soon given up.
    while (column < width) {
      if (column >= first_short_ && misses < 4) {
        const std::int64_t count = cells.take_short(numbers_->room(width - column), decimal);
        numbers_->added(count);
        column += count;
        if (column == width) break;
        if (count > 0) misses = 0;
      }
      if (!cells.more()) refuse_width(column);
      const Table::Role role = table_.roles[column++];
      double value = 0;
      if (role == Table::number && plain_ && cells.take_plain(value, decimal)) {
        ++misses;
        numbers_->add(value);
        if (complex_) numbers_->add(0);
      } else {
        take_other(cells.take(), role, column);
        if (role == Table::label && numbers_ == nullptr) return;
      }
    }
    std::int64_t filled = 0;
    while (cells.more()) {
      ++column;
      if (!cells.take().text.empty()) filled = column;
    }
    if (filled == 0) return;
    if (filled <= table_.last_unused) throw FoundFilledColumn();
    refuse_width(filled);
  }

  [[gnu::noinline]] void take_other(const Cell& cell, Table::Role role, std::int64_t column) {
    if (role == Table::unused) {
      if (!cell.text.empty()) throw FoundFilledColumn();
    } else if (role == Table::label) {
      check_utf8(cell.text, file_, lines_.number());
      last_label_ = cell.text;
      if (labels_ != nullptr) labels_->push_back(cell.label());
    } else if (numbers_ != nullptr) {
      const Value value = parse_value(cell.text, table_.notation);
      if (value.kind >= Value::garbled) refuse_cell(cell, value, column);
      if (value.kind == Value::complex && !complex_) throw FoundComplex();
      if (!value.numeric()) missing_.add(lines_.number());
      numbers_->add(value.real);
      if (complex_) numbers_->add(value.imag);
    }
  }

  // What an error near the top may really be.
  [[nodiscard]] std::string top_hint() const {
    if (rows_ > 2 || !table_.column_labels.empty()) return "";
    return fmt::format("; if line {} is a header or a title, write {}:header=yes or {}:skip={}",
                       table_.first_line, file_.path(), file_.path(), table_.first_line);
  }

  [[noreturn]] void refuse_width(std::int64_t cells) const {
    const bool commas = table_.delimiter == ',' && std::max(cells, std::ssize(table_.roles)) == 2;
    fail(MATMILL_INVALID_ARGUMENT, "line {} of {} has {}, but the table's rows have {}{}",
         lines_.number(), file_.path(), counted(cells, "cell"), table_.roles.size(),
         commas ? fmt::format("; if its commas are decimal marks, write {}:decimal=comma",
                              file_.path())
                : top_hint());
  }

  [[noreturn]] void refuse_cell(const Cell& cell, const Value& value, std::int64_t column) const {
    check_utf8(cell.text, file_, lines_.number());
    std::string hint = top_hint();
    if (column == 1 && table_.cols > 1 && value.kind == Value::text) {
      hint += fmt::format("; if that column holds row labels, write {}:index=yes", file_.path());
    } else if (rows_ == 1 && hint.empty() && value.kind == Value::text) {
      hint = "; if that column is text, remove it, or make it the first, as row labels";
    }
    for (const char decimal : {',', '.'}) {
      if (!parse_value(cell.text, {decimal, true}).numeric()) continue;
      hint = fmt::format(
          " with this file's decimal {}; write every number one way, and say which "
          "with {}:decimal=point or {}:decimal=comma",
          table_.notation.decimal == '.' ? "point" : "comma", file_.path(), file_.path());
    }
    fail(MATMILL_INVALID_ARGUMENT, "{} at line {}, column {} of {} {}{}", excerpt(cell.text),
         lines_.number(), column, file_.path(), value.fault, hint);
  }

  const File& file_;
  const Table& table_;
  bool complex_;
  Appender* numbers_;
  std::vector<std::string>* labels_;
  // Where commas are both delimiters and decimal marks, 12,5 is two cells.
  bool plain_ = numbers_ != nullptr && table_.notation.decimal != table_.delimiter;
  std::int64_t first_short_ = first_short();
  bool octave_ = file_.text(19, 0) == "# Created by Octave";
  Lines lines_{file_, true};
  std::int64_t rows_ = 0;
  Tally comments_;
  Tally blanks_;
  Tally last_blanks_;
  Tally footers_;
  Tally missing_;
  std::string footer_;
  std::string last_label_;
};

std::string dialect(const Table& table) {
  return fmt::format("delimiter {:?}, decimal {:?}", table.delimiter, table.notation.decimal);
}

SourcePtr parse(const std::shared_ptr<const File>& file, const FileOptions& options, bool complex,
                bool keep_empty_columns) {
  const auto table = std::make_shared<const Table>(survey(*file, options, keep_empty_columns));
  const Type parsed = complex ? Type::c128 : Type::f64;
  const Type stored = options.type ? options.type->type : parsed;
  const Encoding narrowest{Encoding::Kind::fixed_point, 1, Type::f64};
  Temporary copy(file->path(), 0, options.room.copy);
  Appender numbers(copy, parsed,
                   !complex && stored == Type::f64 ? narrowest : element_encoding(stored));
  const Pass pass(*file, *table, complex, &numbers, nullptr);
  numbers.flush();
  if (!options.totals) pass.check_totals();
  const std::int64_t rows =
      std::max<std::int64_t>(pass.rows() - (options.totals == true ? 1 : 0), 0);

  Matrix matrix;
  matrix.name = file->path();
  matrix.format = "text with " + dialect(*table);
  matrix.layout = {0, rows, table->cols, false, element_encoding(stored)};
  matrix.reading = fmt::format("{}, from line {}", dialect(*table), table->first_line);
  for (const std::string& note : pass.notes()) {
    matrix.notes += fmt::format("{}: {}\n", file->path(), note);
  }
  if (table->index || !table->column_labels.empty()) {
    matrix.labels = [file, table, rows, all = pass.rows()](Axis axis) {
      if (axis == Axis::cols) return table->column_labels;
      std::vector<std::string> labels;
      if (!table->index) return labels;
      if (Pass(*file, *table, false, nullptr, &labels).rows() != all) {
        fail(MATMILL_IO_ERROR, "{} changed while it was being read", file->path());
      }
      labels.resize(rows);
      return labels;
    };
  }
  return unpacked_source(*file, std::move(matrix), std::move(copy), numbers.stored());
}

}  // namespace

SourcePtr open_delimited(File file, const FileOptions& options) {
  const auto shared = std::make_shared<const File>(std::move(file));
  bool complex = false;
  bool keep_empty_columns = false;
  for (;;) {
    try {
      return parse(shared, options, complex, keep_empty_columns);
    } catch (const FoundComplex&) {
      complex = true;
    } catch (const FoundFilledColumn&) {
      keep_empty_columns = true;
    }
  }
}

}  // namespace mm
