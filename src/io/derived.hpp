// The base of a source that is another one, seen in some way that `change` names.
#pragma once

#include <fmt/format.h>

#include "io/source.hpp"

namespace mm {

class DerivedSource : public Source {
 public:
  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  [[nodiscard]] std::string identity() const override {
    const std::string plain = source_->identity();
    return plain.empty() ? plain : fmt::format("the {} of {}", change_, plain);
  }

  void check_unchanged() const override { source_->check_unchanged(); }

  void prepare(const Poll& poll) const override { source_->prepare(poll); }

  [[nodiscard]] std::int64_t fit(const Room& room) const override { return source_->fit(room); }

  [[nodiscard]] bool reads(const FileId& file) const override { return source_->reads(file); }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    source_->read(dst, row, col);
  }

  [[nodiscard]] std::vector<std::string> labels(Axis axis) const override {
    return source_->labels(axis);
  }

 protected:
  DerivedSource(SourcePtr source, std::string change)
      : source_(std::move(source)), info_(source_->info()), change_(std::move(change)) {}

  SourcePtr source_;
  SourceInfo info_;

 private:
  std::string change_;
};

}  // namespace mm
