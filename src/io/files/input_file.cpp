#include "io/files/input_file.hpp"

#include <filesystem>

#include "core/error.hpp"

namespace mm {

InputFile::InputFile(const File& file, bool keep_open) : name_(file.path()) {
  if (keep_open) {
    kept_.emplace(file.duplicate(name_));
    return;
  }
  absolute_path_ = std::filesystem::absolute(name_);
  state_.emplace(file);
  file.check_unchanged();  // Its header was read before that state was taken.
}

File InputFile::open() const {
  if (kept_) return kept_->duplicate(name_);
  File file = File::open(absolute_path_).duplicate(name_);
  state_.value().check(file);
  return file;
}

void InputFile::check_unchanged() const {
  if (kept_) return kept_->check_unchanged();
  static_cast<void>(open());
}

void InputFile::while_unchanged(const std::function<void()>& work) const {
  check_unchanged();
  try {
    work();
  } catch (const Error&) {
    check_unchanged();
    throw;
  }
  check_unchanged();
}

}  // namespace mm
