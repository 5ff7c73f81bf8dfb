// The file behind a source. One of many shards is closed between uses, so that their number is not
// bounded by the limit on descriptors.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/files/file.hpp"
#include "io/files/file_state.hpp"

namespace mm {

class InputFile {
 public:
  InputFile(const File& file, bool keep_open);

  // A descriptor of the caller's own.
  [[nodiscard]] File open() const;

  // As File::check_unchanged.
  void check_unchanged() const;

  // Throws if the file changes before `work` has ended, in place of any error that this led to.
  void while_unchanged(const std::function<void()>& work) const;

 private:
  std::string name_;
  std::optional<File> kept_;

  // If it is not kept:
  std::string absolute_path_;
  mutable std::optional<FileState> state_;
};

}  // namespace mm
