#include "io/module/table.hpp"

#include <span>

#include "core/error.hpp"
#include "io/array.hpp"

namespace mm {
namespace {

using Rows = std::span<const Row>;

bool has_label(const Row& row) { return row.first_value.kind == Value::text; }

// Whether their first cells count up from `start`.
bool counts_from(Rows rows, double start) {
  return std::ranges::all_of(rows, [&](const Row& row) {
    return is_whole(row.first.text) && row.first_value.real == start++;
  });
}

// Whether no cell after the first is written as an integer.
bool are_fractions(Rows rows) {
  return rows.size() > 1 &&
         std::ranges::all_of(rows, [](const Row& row) { return row.wholes == 0; });
}

class Survey {
 public:
  Survey(const File& file, const FileOptions& options, bool keep_empty_columns)
      : file_(file),
        options_(options),
        sample_(sample_of(file, options, keep_empty_columns)),
        rows_(sample_.rows),
        width_(sample_.width) {}

  Table table() {
    find_start();
    find_header();
    std::vector<Row> data;
    for (const Row& row : rows_.subspan(start_)) {
      if (row.width == width_ && row.has_figure()) data.push_back(row);
    }
    if (data.empty()) no_numbers();
    table_.index = options_.index ? *options_.index : has_index(data);
    table_.delimiter = sample_.delimiter;
    table_.skipped_lines = start_ > 0 ? rows_[start_ - 1].line : options_.skip.value_or(0);
    table_.first_line = rows_[start_].line;
    assign_roles();
    if (!options_.header) check_header_levels(data);
    if (!options_.index) check_index_levels();
    table_.notation = notation(data);
    check_commas();
    describe(data.front());
    return std::move(table_);
  }

 private:
  // Text with about a cell for each column. R leaves out the one above the row labels.
  [[nodiscard]] bool is_header(const Row& row) const {
    if (row.width == width_) return 2 * row.filled > width_ || (row.filled == 1 && !has_label(row));
    return row.width == width_ - 1 && row.filled == row.width &&
           (row.width > 1 || row.quoted == 1 || row.text.starts_with(' '));
  }

  // Only text is ever taken for a title: what might be a row of data is read as one.
  void find_start() {
    auto start = std::ranges::find_if(rows_, [&](const Row& row) {
      const bool unlabelled = row.texts == 0 && row.filled > 0 && !has_label(row);
      return unlabelled || (row.is_data() && row.width == width_ && 2 * row.filled > width_);
    });
    if (start == rows_.end()) start = std::ranges::find_if(rows_, &Row::has_figure);
    if (start == rows_.end()) no_numbers();
    for (auto above = start; above != rows_.begin() && above[-1].width == width_;) {
      --above;
      if (above->has_figure() || (above->texts == 0 && above->filled > 1)) {
        start = above;
      } else if (above->filled > 1 || !has_label(*above) || width_ == 1) {
        // Lone labels are rows of missing values below a header, and titles otherwise.
        if (is_header(*above) && has_label(rows_.back())) start = above + 1;
        break;
      }
    }
    start_ = static_cast<std::size_t>(start - rows_.begin());
  }

  void find_header() {
    if (options_.header == false) return;
    if (start_ > 0 && is_header(rows_[start_ - 1])) {
      header_ = &rows_[start_ - 1];
    } else if (options_.header || is_numeric_header(rows_[start_], rows_.subspan(start_ + 1))) {
      header_ = &rows_[start_++];
    }
  }

  // Throws if it might be.
  [[nodiscard]] bool is_numeric_header(const Row& row, Rows below) const {
    if (below.empty() || row.numbers != row.width - 1) return false;
    const bool numbered = counts_from({&row, 1}, 0) && row.consecutive && row.second == 1;
    if (row.width == width_ - 1) return numbered && counts_from(below.first(1), 0);
    if (row.width != width_) return false;

    bool doubt = false;
    if (width_ == 1) {
      const auto whole = [](const Row& next) { return is_whole(next.first.text); };
      doubt = row.first.text == "0" && below.size() > 1 && std::ranges::none_of(below, whole);
    } else if (row.first.text.empty()) {
      if (options_.index) return *options_.index;
      if (has_label(below.front()) || (row.consecutive && row.second == 0)) return true;
      doubt = std::ranges::none_of(below, [](const Row& next) { return next.first.text.empty(); });
    } else if (has_label(row) || options_.index == true) {
      // Such as column numbers or years, after the name of the labels.
      doubt = width_ > 2 && row.rising &&
              (are_fractions(below) || (row.consecutive && (row.second == 0 || row.second > 999)));
    } else {
      doubt = numbered || (width_ > 2 && is_whole(row.first.text) && row.rising &&
                           row.first_value.real < row.second && are_fractions(below));
    }
    if (doubt) doubt_header(row);
    return false;
  }

  [[noreturn]] void doubt_header(const Row& row) const {
    fail(MATMILL_INVALID_ARGUMENT,
         "line {1} of {0}, {2}, could be a header or data; write {0}:header=yes or {0}:header=no",
         file_.path(), row.line, excerpt(row.text));
  }

  // Throws if it might have.
  [[nodiscard]] bool has_index(Rows data) const {
    if (width_ == 1) return false;
    const auto figure = [](const Row& row) {
      return row.first_value.numeric() || row.first_value.kind == Value::garbled;
    };
    if (std::ranges::none_of(data, figure) && std::ranges::any_of(data, has_label)) return true;

    const bool counts = counts_from(data, 0) || counts_from(data, 1);
    bool doubt = false;
    if (header_ == nullptr) {
      doubt = counts && (are_fractions(data) || (data.size() > 2 && counts_from(data, 0)));
    } else if (header_->width < width_) {
      // Between blanks, a title of a few words looks the same.
      const bool marked = header_->quoted > 0 || header_->text.starts_with(' ');
      if (counts && (marked || sample_.delimiter != ' ')) return true;
      doubt = counts || header_->quoted > 0 || sample_.delimiter != ' ';
    } else {
      if (is_named(header_->first, {"", "Unnamed: 0"})) return true;
      doubt = (counts && data.size() > 2) || is_named(header_->first, {"id", "index"});
    }
    if (!doubt) return false;
    fail(MATMILL_INVALID_ARGUMENT,
         "the first column of {0}, which has {1} on line {2}, could be row labels or data; write "
         "{0}:index=yes or {0}:index=no",
         file_.path(), excerpt(data.front().first.text), data.front().line);
  }

  void assign_roles() {
    std::int64_t taken = 0;
    for (std::size_t column = 0; taken < width_; ++column) {
      const bool label = table_.index && taken == 0;
      const bool used = sample_.used[column];
      table_.roles.push_back(!used ? Table::unused : label ? Table::label : Table::number);
      taken += used ? 1 : 0;
    }
    table_.last_unused =
        sample_.used.rend() - std::find(sample_.used.rbegin(), sample_.used.rend(), false);
    table_.cols = width_ - (table_.index ? 1 : 0);
    if (table_.cols == 0) no_numbers();
    if (header_ == nullptr) return;

    std::size_t column = 0;
    std::vector<std::string>& labels = table_.column_labels;
    for (Cells cells(header_->text, sample_.delimiter); cells.more(); ++column) {
      const Cell cell = cells.take();
      if (sample_.used[column]) labels.push_back(cell.label());
    }
    if (table_.index && header_->width == width_) labels.erase(labels.begin());
    if (std::ssize(labels) != table_.cols) labels.clear();
  }

  // pandas gives each level of the columns' labels a line, and one of numbers looks like data.
  void check_header_levels(Rows data) const {
    const Row& row = data.front();
    const Rows below = data.subspan(1);
    const auto unlabelled = [](const Row& next) { return next.first.text.empty(); };
    const bool corner = table_.index && unlabelled(row) && !below.empty() &&
                        std::ranges::none_of(below, unlabelled);
    if (header_ == nullptr) {
      if (corner) doubt_header(row);
      return;
    }
    const std::vector<std::string>& labels = table_.column_labels;
    const bool repeats = std::ranges::adjacent_find(labels) != labels.end();
    if (!(corner && unlabelled(*header_)) &&
        !(repeats && row.wholes == width_ - 1 && are_fractions(below))) {
      return;
    }
    fail(MATMILL_INVALID_ARGUMENT,
         "line {1} of {0}, {2}, could be a second header or data; write {0}:skip={1} to leave it "
         "out, or {0}:header=yes for one header alone",
         file_.path(), row.line, excerpt(row.text));
  }

  // It does the same with the levels of the rows' labels, and adds one whenever a table is saved
  // after read_csv or reset_index.
  void check_index_levels() const {
    const std::vector<std::string>& labels = table_.column_labels;
    if (!table_.index || labels.size() < 2) return;
    if (!is_named({labels[0]}, {"", "Unnamed: 0", "index", "level_0"})) return;
    fail(MATMILL_INVALID_ARGUMENT,
         "the second column of {0}, headed {1}, could be more row labels or data; save the table "
         "with one column of labels, or if it is data, write {0}:index=yes",
         file_.path(), excerpt(labels[0]));
  }

  // A number such as 1,234 proves nothing; 1,23 and 1,234.5 do.
  [[nodiscard]] Notation notation(Rows data) const {
    if (options_.decimal) return {*options_.decimal, true};
    std::int64_t points = 0;
    std::int64_t commas = 0;
    std::optional<std::pair<std::int64_t, std::string_view>> doubt;
    const char delimiter = sample_.delimiter;
    for (const Row& row : data) {
      Cells cells(row.text, delimiter);
      for (const Table::Role role : table_.roles) {
        const Cell cell = cells.take();
        if (role != Table::number || cell.text.find_first_of(".,") == std::string::npos) continue;
        const bool point = parse_value(cell.text, {'.', true}).numeric();
        const bool comma = parse_value(cell.text, {',', true}).numeric();
        // In one column, a comma might as well be a delimiter in a ragged file.
        if (width_ == 1 && !cell.quoted && cell.text.find(',') != std::string::npos) return {};
        points += point && !comma ? 1 : 0;
        commas += comma && !point ? 1 : 0;
        // Semicolons go with decimal commas, and other delimiters with points.
        const bool usual = cell.text.find(delimiter == ';' ? '.' : ',') == std::string::npos;
        if (point && comma && !usual && !doubt) doubt = {row.line, cell.text};
      }
      if (points + commas > 1000) break;
    }
    if (points + commas > 0) return {commas > points ? ',' : '.', true};
    if (!doubt) return {delimiter == ';' ? ',' : '.', false};
    fail(MATMILL_INVALID_ARGUMENT,
         "{1} on line {2} of {0} could have a decimal mark or a thousands separator; write "
         "{0}:decimal=point or {0}:decimal=comma",
         file_.path(), excerpt(doubt->second), doubt->first);
  }

  // "1,5" is two numbers unless a header of one cell says otherwise, but that could be a title.
  void check_commas() const {
    if (sample_.delimiter == ',' && width_ == 2 && start_ > 0 && header_ == nullptr &&
        !options_.delimiter && !options_.decimal && !options_.skip &&
        rows_[start_ - 1].width == 1 && rows_[start_ - 1].line + 1 == rows_[start_].line &&
        std::ranges::all_of(rows_.subspan(start_), [](const Row& row) {
          return is_whole(row.first.text) && row.wholes == 1;
        })) {
      fail(MATMILL_INVALID_ARGUMENT,
           "{1} on line {2} of {0} could be two numbers or one; write {0}:delimiter=comma or "
           "{0}:decimal=comma",
           file_.path(), excerpt(rows_[start_].text), rows_[start_].line);
    }
  }

  void describe(const Row& first_data) {
    std::vector<std::string>& notes = table_.notes;
    const Rows above = rows_.first(start_);
    for (const Row& row : above) check_utf8(row.text, file_, row.line);
    if (const std::int64_t titles = std::ssize(above) - (header_ != nullptr ? 1 : 0); titles > 0) {
      notes.push_back(fmt::format("skipped {} above the table, from line {}: {}",
                                  counted(titles, "line"), above[0].line, excerpt(above[0].text)));
    }
    if (header_ != nullptr) {
      notes.push_back(
          fmt::format("took line {} as the header: {}", header_->line, excerpt(header_->text)));
    }
    if (table_.index) {
      notes.push_back(fmt::format("took the first column as row labels, such as {}",
                                  excerpt(first_data.first.text)));
    }
    if (const std::int64_t empty = std::ranges::count(sample_.used, false); empty > 0) {
      notes.push_back(fmt::format("skipped {}", counted(empty, "empty column")));
    }
  }

  [[noreturn]] void no_numbers() const {
    for (const Row& row : rows_) check_utf8(row.text, file_, row.line);
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has no row of numbers{}; they must be set apart by commas, semicolons, tabs, pipes or "
         "spaces, and start within 1000 lines of the top or of skip=LINES",
         file_.path(), rows_.empty() ? "" : " where it starts " + excerpt(rows_[0].text));
  }

  const File& file_;
  const FileOptions& options_;
  Sample sample_;
  Rows rows_;
  std::int64_t width_;
  std::size_t start_ = 0;  // The first row of data.
  const Row* header_ = nullptr;
  Table table_;
};

}  // namespace

Table survey(const File& file, const FileOptions& options, bool keep_empty_columns) {
  return Survey(file, options, keep_empty_columns).table();
}

}  // namespace mm
