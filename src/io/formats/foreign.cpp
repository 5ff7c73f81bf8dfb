#include "io/formats/foreign.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "io/format.hpp"

namespace mm {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  std::string_view magic;
  std::string_view what;
};

constexpr std::string_view old_mat =
    "a MATLAB file older than version 7.3; in MATLAB, convert it with s = load('old.mat'); "
    "save('new.mat', '-struct', 's', '-v7.3')";

constexpr std::string_view old_netcdf =
    "a classic NetCDF file; convert it to NetCDF-4 with nccopy -k nc4 old.nc new.nc";

constexpr std::string_view r_data = "R's own format; save the matrix with write.csv";

constexpr std::array foreign{
    Foreign{"MATLAB 5.0 MAT-file", old_mat},
    Foreign{"X\n\0"sv, r_data},
    Foreign{"RDX3\nX\n", r_data},
    Foreign{"\xfd"
            "7zXZ",
            "compressed with xz; unpack it with unxz"},
    Foreign{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it with unzstd"},
    Foreign{"BZh91AY", "compressed with bzip2; unpack it with bunzip2"},
    Foreign{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV UTF-8"},
    Foreign{"PAR1\x15",
            "a Parquet file; use the matmill command that pip install 'matmill[parquet]' brings"},
    Foreign{"version https://git-lfs", "only a Git LFS pointer; fetch the file with git lfs pull"},
    Foreign{"ARROW1", "an Arrow or Feather file; save numpy.asarray of the table with numpy.save"},
    Foreign{"SIMPLE  =", "a FITS file; save astropy.io.fits.getdata of it with numpy.save"},
    Foreign{"GGUF\3", "a GGUF model; use the model's safetensors files"},
    Foreign{"CDF\1", old_netcdf},
    Foreign{"CDF\2", old_netcdf},
    Foreign{"CDF\5", old_netcdf},
    Foreign{"\xff\xfe", "UTF-16 text; add the option :encoding=utf-16"},
    Foreign{"\xfe\xff", "UTF-16 text; add the option :encoding=utf-16"}};

// It starts with its protocol, and ends with a full stop. The older files of torch.save have data
// after that, but start with a number of their own.
bool is_pickle(const File& file, std::string_view head) {
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 &&
         (file.text(1, file.size() - 1) == "." || head.substr(2).starts_with("\x8a\x0a\x6c\xfc"));
}

}  // namespace

std::string foreign_format(const File& file) {
  const std::string extension = extension_of(file.path());
  const std::string head = file.text(4096, 0);
  for (const auto& [magic, what] : foreign) {
    if (head.starts_with(magic)) return std::string(what);
  }
  if (is_pickle(file, head)) return "a Python pickle; load it, and save the matrix with numpy.save";
  return extension == ".mat" && head.find('\0') != std::string::npos ? std::string(old_mat) : "";
}

void refuse_directory(const std::string& path) {
  const bool zarr =
      std::ranges::any_of(std::array{"/zarr.json", "/.zarray", "/.zgroup"},
                          [&](const char* name) { return file_id(path + name).has_value(); });
  fail(MATMILL_INVALID_ARGUMENT, "{} is a {}", path,
       zarr ? "Zarr store; use the matmill command that pip install 'matmill[zarr]' brings"
            : "directory, but a matrix must be in a regular file");
}

}  // namespace mm
