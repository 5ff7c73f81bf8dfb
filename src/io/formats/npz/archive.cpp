#include "io/formats/npz/archive.hpp"

#include <algorithm>
#include <cerrno>

#include "core/error.hpp"

namespace mm {

Archive::Archive(File file, int flags) : file_(std::move(file)) {
  zip_error_init(&error_);
  zip_source_t* source = zip_source_function_create(serve, this, &error_);
  if (source != nullptr) zip_.reset(zip_open_from_source(source, flags, &error_));
  if (zip_) return;
  zip_source_free(source);
  const std::string cause = zip_error_strerror(&error_);
  zip_error_fini(&error_);
  damaged(cause);
}

zip_stat_t Archive::about(std::int64_t index) const {
  zip_stat_t about;
  if (zip_stat_index(zip_.get(), index, 0, &about) != 0) damaged(zip_strerror(zip_.get()));
  return about;
}

Archive::Member Archive::open(std::int64_t index) const {
  Member member(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
  if (!member) damaged(zip_strerror(zip_.get()));
  return member;
}

std::string Archive::read(const Member& member, std::int64_t bytes) const {
  std::string text(bytes, '\0');
  const zip_int64_t count = zip_fread(member.get(), text.data(), text.size());
  if (count < 0) damaged(zip_file_strerror(member.get()));
  text.resize(count);
  return text;
}

std::int64_t Archive::offset(std::int64_t index) const {
  const Member member = open(index);
  const std::string start = read(member, 8);
  const std::int64_t offset = position_ - std::ssize(start);
  if (offset < 0 || file_.text(8, offset) != start) damaged("a member is not where it should be");
  return offset;
}

void Archive::write() {
  zip_t* zip = zip_.release();
  if (zip_close(zip) == 0) return;
  zip_.reset(zip);
  if (failure_) std::rethrow_exception(failure_);
  fail(MATMILL_IO_ERROR, "cannot write {}: {}", file_.path(), zip_strerror(zip));
}

void Archive::damaged(std::string_view cause) const {
  fail(MATMILL_INVALID_ARGUMENT, "{} cannot be read as a .npz file ({}); copy or save it again",
       file_.path(), cause);
}

zip_int64_t Archive::serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto& archive = *static_cast<Archive*>(self);
  try {
    return archive.answer(data, length, command);
  } catch (const std::exception&) {
    archive.failure_ = std::current_exception();
    zip_error_set(&archive.error_, command == ZIP_SOURCE_WRITE ? ZIP_ER_WRITE : ZIP_ER_READ, EIO);
    return -1;
  }
}

zip_int64_t Archive::answer(void* data, zip_uint64_t length, zip_source_cmd_t command) {
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_OPEN:
    case ZIP_SOURCE_BEGIN_WRITE: return position_ = 0;
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return position_;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, length);
    case ZIP_SOURCE_STAT: {
      auto* about = static_cast<zip_stat_t*>(data);
      zip_stat_init(about);
      about->size = size_;
      about->valid = ZIP_STAT_SIZE;
      return sizeof *about;
    }
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: {
      const zip_int64_t to =
          zip_source_seek_compute_offset(position_, size_, data, length, &error_);
      if (to < 0) return -1;
      position_ = to;
      return 0;
    }
    case ZIP_SOURCE_READ: {
      const auto bytes =
          static_cast<std::int64_t>(std::min<zip_uint64_t>(length, size_ - position_));
      file_.read(data, bytes, position_);
      position_ += bytes;
      return bytes;
    }
    case ZIP_SOURCE_WRITE: {
      const auto bytes = static_cast<std::int64_t>(length);
      file_.write(data, bytes, position_);
      position_ += bytes;
      size_ = std::max(size_, position_);
      return bytes;
    }
    default: return 0;
  }
}

}  // namespace mm
