#include "io/formats/npz/write.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <future>
#include <mutex>

#include "core/error.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/npz/archive.hpp"

namespace mm {
namespace {

// libzip asks for its bytes, and a replay gives them on the job's own thread. So libzip runs on
// another, and they meet here.
class Handover {
 public:
  void give(const void* data, std::int64_t bytes) {
    std::unique_lock lock(mutex_);
    offered_ = {static_cast<const char*>(data), static_cast<std::size_t>(bytes)};
    changed_.notify_one();
    changed_.wait(lock, [this] { return offered_.empty() || closed_; });
  }

  // At least one byte, unless it has been closed.
  std::size_t take(void* data, std::size_t most) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !offered_.empty() || closed_; });
    const std::size_t bytes = closed_ ? 0 : offered_.copy(static_cast<char*>(data), most);
    offered_.remove_prefix(bytes);
    if (offered_.empty()) changed_.notify_one();
    return bytes;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string_view offered_;
  bool closed_ = false;
};

struct Member {
  Member(const std::string& array, std::string_view descr, const std::vector<std::int64_t>& shape,
         std::int64_t entry_bytes, std::function<void(Handover&)> entries)
      : name(array + ".npy"), header(npy_header(descr, shape)), give_entries(std::move(entries)) {
    for (const std::int64_t length : shape) entry_bytes *= length;
    bytes = left = header.size() + entry_bytes;
  }
  Member(const std::string& array, Type type, const std::vector<std::int64_t>& shape,
         std::function<void(Handover&)> entries)
      : Member(array, npy_descr(type), shape, size_of(type), std::move(entries)) {}

  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& member = *static_cast<Member*>(self);
    if (command == ZIP_SOURCE_SUPPORTS) return ZIP_SOURCE_SUPPORTS_READABLE;
    if (command == ZIP_SOURCE_STAT) {
      auto* about = static_cast<zip_stat_t*>(data);
      about->size = member.bytes;
      about->valid |= ZIP_STAT_SIZE;
      return sizeof *about;
    }
    if (command != ZIP_SOURCE_READ || member.left == 0) return 0;
    const std::size_t taken = member.from->take(data, std::min(length, member.left));
    member.left -= taken;
    return taken > 0 ? static_cast<zip_int64_t>(taken) : -1;
  }

  std::string name;
  std::string header;
  std::function<void(Handover&)> give_entries;
  zip_uint64_t bytes = 0;
  zip_uint64_t left = 0;
  Handover* from = nullptr;
};

void write_members(std::vector<Member> members, const File& out) {
  constexpr zip_uint16_t earliest_date = 0x21;  // 1 January 1980.
  Handover handover;
  Archive archive(out.duplicate(out.path()), ZIP_CREATE | ZIP_TRUNCATE);
  zip_t* zip = archive.handle();
  for (Member& member : members) {
    member.from = &handover;
    zip_source_t* source = zip_source_function(zip, Member::serve, &member);
    const zip_int64_t index = zip_file_add(zip, member.name.c_str(), source, 0);
    if (index < 0 || zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(zip, index, 0, earliest_date, 0) != 0 ||
        zip_file_set_external_attributes(zip, index, 0, ZIP_OPSYS_DOS, 0) != 0) {
      fail(MATMILL_IO_ERROR, "cannot write {}: {}", out.path(), zip_strerror(zip));
    }
  }

  // Whichever side ends first frees the other.
  using Closer = std::unique_ptr<Handover, decltype([](Handover* own) { own->close(); })>;
  std::future<void> written = std::async(std::launch::async, [&] {
    const Closer closer(&handover);
    archive.write();
  });
  Closer closer(&handover);
  for (const Member& member : members) {
    handover.give(member.header.data(), std::ssize(member.header));
    member.give_entries(handover);
  }
  closer.reset();
  written.get();
}

// Gives each number that `numbers` puts, as an Index.
template <class Index, class Numbers>
void give_numbers(Handover& handover, const Numbers& numbers) {
  std::array<Index, 16384> held{};
  std::int64_t count = 0;
  const auto flush = [&] { handover.give(held.data(), std::exchange(count, 0) * sizeof(Index)); };
  numbers([&](std::int64_t number) {
    held[count++] = static_cast<Index>(number);
    if (count == std::ssize(held)) flush();
  });
  flush();
}

Member values_of(const StoredEntries& stored, const std::string& name,
                 const std::vector<std::int64_t>& shape) {
  return {name, stored.shape.type, shape, [&](Handover& to) {
            stored.replay([&](const Entries& some) {
              to.give(some.values, some.count * size_of(some.type));
            });
          }};
}

template <class Index>
constexpr Type index_type = sizeof(Index) == 4 ? Type::i32 : Type::i64;

template <class Index>
Member indices_of(const StoredEntries& stored, const std::vector<std::int64_t>& shape) {
  const auto cols = [&](const auto& put) {
    stored.replay([&](const Entries& some) { std::for_each_n(some.cols, some.count, put); });
  };
  return {"indices", index_type<Index>, shape,
          [=](Handover& to) { give_numbers<Index>(to, cols); }};
}

template <class Index>
std::vector<Member> csr_members(const StoredEntries& stored) {
  const EntriesShape& shape = stored.shape;
  const std::array sides{shape.rows, shape.cols};
  const auto starts = [&](const auto& put) {
    std::int64_t row = 0;  // The first whose start is not yet known.
    std::int64_t count = 0;
    stored.replay([&](const Entries& some) {
      for (std::int64_t i = 0; i < some.count; ++i, ++count) {
        for (; row <= some.rows[i]; ++row) put(count);
      }
    });
    for (; row <= stored.shape.rows; ++row) put(count);
  };
  return {{"format", "'|S3'", {}, 3, [](Handover& to) { to.give("csr", 3); }},
          {"shape", Type::i64, {2}, [=](Handover& to) { to.give(sides.data(), sizeof sides); }},
          values_of(stored, "data", {stored.count}),
          indices_of<Index>(stored, {stored.count}),
          {"indptr", index_type<Index>, {shape.rows + 1}, [=](Handover& to) {
             give_numbers<Index>(to, starts);
           }}};
}

// NumPy and SciPy use the same names, but give their members permissions.
bool has_own_members(const Archive& archive, std::initializer_list<std::string_view> names) {
  if (archive.members() != std::ssize(names)) return false;
  std::int64_t index = 0;
  return std::ranges::all_of(names, [&](std::string_view name) {
    const zip_stat_t about = archive.about(index);
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    return zip_file_get_external_attributes(archive.handle(), index++, 0, &system, &attributes) ==
               0 &&
           about.name == name && about.comp_method == ZIP_CM_STORE && system == ZIP_OPSYS_DOS &&
           attributes == 0;
  });
}

}  // namespace

void print_npz(const StoredEntries& stored, const File& out) {
  const EntriesShape& shape = stored.shape;
  if (shape.top_k > 0) {
    write_members({values_of(stored, "values", {shape.rows, shape.top_k}),
                   indices_of<std::int64_t>(stored, {shape.rows, shape.top_k})},
                  out);
  } else if (std::max({shape.rows, shape.cols, stored.count}) <= INT32_MAX) {
    write_members(csr_members<std::int32_t>(stored), out);
  } else {
    write_members(csr_members<std::int64_t>(stored), out);
  }
}

bool is_npz_result(const File& file) {
  try {
    const Archive archive(file.duplicate(file.path()));
    return has_own_members(archive, {"values.npy", "indices.npy"}) ||
           has_own_members(archive,
                           {"format.npy", "shape.npy", "data.npy", "indices.npy", "indptr.npy"});
  } catch (const Error&) {
    return false;
  }
}

}  // namespace mm
