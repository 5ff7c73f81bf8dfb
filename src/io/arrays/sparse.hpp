// Sparse matrices, made dense a block at a time. Entries at one place add up, in any order.
#pragma once

#include <complex>
#include <functional>

#include "io/arrays/array.hpp"

namespace mm {

// As matrix_of, for an array with the encoding of its values. `layout` is such as "csr".
Matrix sparse_matrix(const File& file, const Array& array, const FileOptions& options,
                     std::string_view format, std::string_view layout);

// The three vectors of CSR or, if the layout is by columns, of CSC.
struct Compressed {
  SourcePtr starts;
  SourcePtr indices;
  SourcePtr values;
};
SourcePtr compressed_source(const File& file, Matrix matrix, const Compressed& parts);

struct Coordinate {
  std::int64_t row;
  std::int64_t col;
  std::complex<double> value;
};
using AddCoordinate = std::function<void(const Coordinate&)>;

// `list` is called once, when the entries are first wanted, and gives up to `most` of them, each
// inside the matrix. They go to a temporary copy, in bands of the layout's lines.
using ListCoordinates = std::function<void(const AddCoordinate& add, const Poll& poll)>;
SourcePtr coordinate_source(const File& file, Matrix matrix, std::int64_t most,
                            ListCoordinates list);

// The same, from three vectors.
SourcePtr coordinate_source(const File& file, Matrix matrix, const SourcePtr& rows,
                            const SourcePtr& cols, const SourcePtr& values);

}  // namespace mm
