#include "io/files/plain_copy.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/error.hpp"
#include "core/standard_streams.hpp"
#include "io/derived.hpp"
#include "io/files/temporary.hpp"

namespace mm {
namespace {

constexpr std::int64_t part_bytes = 1 << 16;

class CopiedSource final : public DerivedSource {
 public:
  CopiedSource(SourcePtr source, std::shared_ptr<const InputFile> original)
      : DerivedSource(std::move(source), "contents"), original_(std::move(original)) {
    if (original_) info_.file = original_->open().id();
  }

  [[nodiscard]] std::string identity() const override {
    if (!original_) return {};
    return fmt::format("{}, from {}", source_->identity(), original_->open().identity());
  }
  void check_unchanged() const override {
    if (original_) original_->check_unchanged();
  }
  [[nodiscard]] bool reads(const FileId& file) const override { return info_.file == file; }

 private:
  std::shared_ptr<const InputFile> original_;
};

}  // namespace

File plain_copy(const std::string& name, const std::function<void(Temporary&)>& fill) {
  Temporary copy(name, 0, part_bytes);
  fill(copy);
  const std::array<timespec, 2> never{};
  futimens(copy.file().descriptor(), never.data());
  return copy.file().duplicate(name);
}

bool is_pipe(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

File copy_of_pipe(const std::string& path) {
  reserve_standard_descriptors();
  const File pipe(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (pipe.descriptor() < 0) fail_with_errno(MATMILL_INVALID_ARGUMENT, "open", path);
  return plain_copy(path, [&](Temporary& copy) {
    std::array<char, part_bytes> part;
    for (std::int64_t done = 0;;) {
      const ssize_t bytes = TEMP_FAILURE_RETRY(read(pipe.descriptor(), part.data(), part.size()));
      if (bytes < 0) fail_with_errno(MATMILL_IO_ERROR, "read", path);
      if (bytes == 0) return;
      copy.write(part.data(), bytes, done);
      done += bytes;
    }
  });
}

File utf8_copy(const File& text, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (encoding.empty() || reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail(MATMILL_INVALID_ARGUMENT, "{} has encoding={}, which is not one that iconv -l lists",
         text.path(), encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> decoder(opened, iconv_close);
  return plain_copy(text.path(), [&](Temporary& copy) {
    std::array<char, part_bytes> out;
    std::int64_t written = 0;
    for (std::int64_t done = 0; done < text.size();) {
      std::string in = text.text(part_bytes / 2, done);
      char* from = in.data();
      char* to = out.data();
      std::size_t left = in.size();
      std::size_t room = out.size();
      iconv(decoder.get(), &from, &left, &to, &room);  // Whatever stops it comes first next time.
      if (from == in.data()) {
        fail(MATMILL_INVALID_ARGUMENT, "{} is not {} text at byte {}", text.path(), encoding, done);
      }
      copy.write(out.data(), to - out.data(), written);
      written += to - out.data();
      done += from - in.data();
    }
  });
}

SourcePtr copied_source(SourcePtr source, std::shared_ptr<const InputFile> original) {
  return std::make_shared<CopiedSource>(std::move(source), std::move(original));
}

}  // namespace mm
