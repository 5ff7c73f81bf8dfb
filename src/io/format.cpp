#include "io/format.hpp"

#include <strings.h>

#include <array>
#include <filesystem>

#include "core/error.hpp"

namespace mm {
namespace {

constexpr std::array formats{&npy_format};

std::string extensions() {
  std::string list;
  for (const Format* format : formats) {
    list += fmt::format("{}{}", list.empty() ? "" : ", ", format->extension);
  }
  return list;
}

class FileSink final : public Sink {
 public:
  FileSink(Destination destination, const Format& format)
      : destination_(std::move(destination)), format_(&format) {
    info_.name = destination_.path;
    info_.file = true;
  }

  [[nodiscard]] const SinkInfo& info() const override { return info_; }

  void check_distinct_from(const Source& input) const override {
    const std::optional<FileId>& file = input.info().file;
    if (!file) return;
    for (const std::string& path :
         {info_.name, OutputFile::partial_path(info_.name), OutputFile::journal_path(info_.name)}) {
      if (file_id(path) != file) continue;
      fail(MATMILL_INVALID_ARGUMENT,
           "the output {} is the same file as the input {}; choose another output", path,
           input.info().name);
    }
  }

  [[nodiscard]] std::unique_ptr<Writer> begin(std::int64_t rows, std::int64_t cols,
                                              Type type) const override {
    return format_->create(destination_, rows, cols, type);
  }

 private:
  Destination destination_;
  const Format* format_;
  SinkInfo info_;
};

}  // namespace

SourcePtr file_source(const std::string& path, const FileOptions& options) {
  File file = File::open(path);
  for (const Format* format : formats) {
    if (file.text(std::ssize(format->magic), 0) == format->magic) {
      return format->open(std::move(file), options);
    }
  }
  if (file.size() == 0) fail(MATMILL_INVALID_ARGUMENT, "{} is an empty file", path);
  fail(MATMILL_INVALID_ARGUMENT,
       "{} is not in a format that matmill reads ({}); save the matrix with numpy.save", path,
       extensions());
}

SinkPtr file_sink(const std::string& path) { return file_sink(Destination{path}); }

SinkPtr file_sink(const Destination& destination) {
  const std::string& path = destination.path;
  const std::string extension = std::filesystem::path(path).extension();
  for (const Format* format : formats) {
    if (strcasecmp(extension.c_str(), std::string(format->extension).c_str()) == 0) {
      return std::make_shared<FileSink>(destination, *format);
    }
  }
  fail(MATMILL_INVALID_ARGUMENT,
       "the output '{}' must end in the extension of a format that matmill writes ({})", path,
       extensions());
}

}  // namespace mm
