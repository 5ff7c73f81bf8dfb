// Gives the bytes to one parser. It must refuse them as bad input, or make a source that can be
// read.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "io/formats/module.hpp"

namespace mm {
namespace {

constexpr std::string_view parser = PARSER;
constexpr std::int64_t most_entries = 100'000;

File in_memory(std::string_view bytes, const std::string& name = "input") {
  File file(memfd_create("input", MFD_CLOEXEC), name);
  file.write(bytes.data(), std::ssize(bytes), 0);
  return file;
}

// The bytes follow a start that keeps them from naming any other file.
SourcePtr open_operand(std::string_view bytes) {
  static const File raw = in_memory(std::string(64, '\0'));
  const std::string start =
      bytes.size() % 4 == 0 ? "normal" : fmt::format("/proc/self/fd/{}", raw.descriptor());
  return open_source(fmt::format("{}:{}", start, bytes), 1);
}

// The length chooses the options, so that any real file can be a seed. Few copies go to disk.
Room room_for(std::size_t length) { return {length % 23 == 0 ? 8 : 4 << 20, 0}; }

FileOptions text_options(std::size_t length) {
  FileOptions options;
  options.room = room_for(length);
  if (length % 5 == 0) options.header = length % 2 == 0;
  if (length % 7 == 0) options.index = length % 3 == 0;
  if (length % 11 == 0) options.decimal = length % 2 == 0 ? '.' : ',';
  if (length % 13 == 0) options.delimiter = length % 2 == 0 ? ' ' : ',';
  if (length % 17 == 0) options.skip = 1;
  if (length % 19 == 0) options.totals = true;
  return options;
}

SourcePtr open_vectors(std::string_view bytes) {
  constexpr std::array names{"a.fvecs", "a.ivecs", "a.bvecs", "a.fbin", "a.u8bin"};
  const std::size_t kind = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.back());
  const Format& format = **std::ranges::find(formats(), "a list of vectors", &Format::name);
  return format.open(in_memory(bytes, names.at(kind % names.size())), {});
}

// The bytes are a .fam, a .bim and the calls of a .bed, with a | after each of the first two.
SourcePtr open_plink(std::string_view bytes) {
  static const std::string stem =
      std::filesystem::temp_directory_path() / fmt::format("matmill-fuzz-{}", getpid());
  for (const char* extension : {".fam", ".bim"}) {
    const std::size_t end = std::min(bytes.find('|'), bytes.size());
    std::ofstream(stem + extension) << bytes.substr(0, end);
    bytes.remove_prefix(std::min(end + 1, bytes.size()));
  }
  std::ofstream(stem + ".bed") << "\x6c\x1b\1" << bytes;
  return file_source(stem + ".bed", {});
}

SourcePtr parse(std::string_view bytes) {
  if (parser == "operand") return open_operand(bytes);
  if (parser == "vectors") return open_vectors(bytes);
  if (parser == "plink") return open_plink(bytes);
  File file = in_memory(bytes);
  // The library's parts are linked in, so that the fuzzer sees their branches.
  const std::string_view name = parser == "delimited"       ? "delimited text"
                                : parser == "matrix_market" ? "Matrix Market"
                                : parser == "npz"           ? ".npz"
                                : parser == "npy"           ? ".npy"
                                                            : parser;
  const FileOptions options = parser == "delimited" ? text_options(bytes.size()) : FileOptions();
  for (const ModulePart* part = ModulePart::first; part != nullptr; part = part->next) {
    if (part->name == name) return part->open(std::move(file), options);
  }
  return (*std::ranges::find(formats(), name, &Format::name))->open(std::move(file), options);
}

void read_all(const Source& source, const Room& room) {
  const SourceInfo& info = source.info();
  if (info.rows > most_entries || info.cols > most_entries / std::max<std::int64_t>(info.rows, 1)) {
    return;
  }
  if (source.fit(room) > room.copy) std::abort();
  std::vector<double> entries(2 * info.rows * info.cols);
  source.read(View::row_major(entries.data(), Type::c128, info.rows, info.cols, info.cols), 0, 0);
  for (const Axis axis : {Axis::rows, Axis::cols}) {
    const std::int64_t labels = std::ssize(source.labels(axis));
    if (labels != 0 && labels != (axis == Axis::rows ? info.rows : info.cols)) std::abort();
  }
  if (const SourcePtr packed = source.in_form(Form::packed)) read_all(*packed, room);
  if (const SourcePtr autosomes = source.in_form(Form::autosomal)) {
    read_all(*autosomes->in_form(Form::packed), room);
  }
}

}  // namespace
}  // namespace mm

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    mm::read_all(*mm::parse({data, size}), mm::room_for(size));
  } catch (const mm::Error& error) {
    if (error.status() != MATMILL_INVALID_ARGUMENT) throw;
  }
  return 0;
}
