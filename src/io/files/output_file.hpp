// A result file that appears under its name whole, or not at all. Every format writes through it.
//
// The bytes gather in NAME.partial, whose lock also guards the journal beside it. A journal never
// vouches for bytes that a power cut could lose: they are synced before it grows, and it is gone
// from the disk before the partial file is emptied.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "io/files/direct.hpp"
#include "io/files/file.hpp"
#include "io/files/journal.hpp"
#include "io/sink.hpp"

namespace mm {

// One run's way of writing a file.
struct Destination {
  std::string path;
  Journal journal{};          // With blocks, it is what unfinished() gave, and is continued.
  bool from_scratch = false;  // Otherwise an unfinished result that is not continued is refused.
  int axes = 2;       // Fewer if the result is a vector or one number, where the format can say so.
  Poll poll = [] {};  // For a commit that takes long.
  bool guest = false;      // Another process owns the partial file and its journal.
  bool overwrite = false;  // As for check_replaceable.
  std::function<std::vector<std::string>(Axis)> labels{};  // Set if the result is to have them.
};

// What another process needs in order to write a part of a partial file.
struct Invitation {
  FileId id;
  std::int64_t bytes;
  int axes;
};

SinkPtr file_sink(const Destination& destination);

class OutputFile {
 public:
  // Claims NAME.partial, which no other run can then touch, and reserves `bytes` in it. A guest
  // only opens it: its checkpoints sync what it wrote, and it never commits.
  OutputFile(const Destination& destination, std::int64_t bytes);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Unless it was committed, removes what was written if the journal vouches for none of it.
  ~OutputFile();

  // Safe to call from several threads, and during a checkpoint.
  void write(const void* data, std::int64_t bytes, std::int64_t offset) const {
    writer_.write(data, bytes, offset);
  }

  // Says that the file should now be whole from `begin` to `end`, and soon up to there. The disk is
  // set to work on such runs alone: pages with gaps between them would cost it a request each.
  void write_back(std::int64_t begin, std::int64_t end) const;

  // Records that the first `blocks` have been written. One thread at a time may call these three.
  void checkpoint(std::int64_t blocks);
  void disown() { journal_.blocks = 0; }  // Nothing written is worth keeping.
  void commit();

  // The count of the latest checkpoint, for any thread.
  [[nodiscard]] std::int64_t synced() const { return synced_; }

  [[nodiscard]] Invitation invitation() const { return {partial_.id(), partial_.size(), axes_}; }

  // Whether this process can be a guest: it finds that very file, and its writes cannot undo those
  // of others to the same page.
  static bool reaches(const std::string& path, const Invitation& invitation, bool same_machine);

  // Instead of commit(): the result is what `print` makes of the bytes, in NAME.partial.text.
  void commit_text(const std::function<void(const File& bytes, const File& text)>& print);

  // Where the bytes for `path` lie until they are committed, and where their journal does.
  static std::string partial_path(const std::string& path);
  static std::string journal_path(const std::string& path);
  static std::string text_path(const std::string& path);

  // The journal of a result that can be continued. It takes no lock and changes nothing.
  static std::optional<Journal> unfinished(const std::string& path);

 private:
  void check_leftover(const Destination& destination, std::int64_t bytes) const;
  void empty() const;
  void reserve(std::int64_t bytes) const;
  void sync(const File& file);
  void publish(const File& whole);
  void sync_directory() const;
  void clean_up() const;

  std::string name_;  // As the user gave it.
  std::string target_;
  std::string journal_path_;
  File partial_;
  mutable DirectWriter writer_{partial_};
  Journal journal_;
  int axes_;
  bool guest_;
  bool overwrite_;
  std::atomic<std::int64_t> synced_ = 0;
  bool sync_failed_ = false;
  bool committed_ = false;
};

}  // namespace mm
