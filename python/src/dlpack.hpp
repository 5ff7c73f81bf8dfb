// DLPack's tensors in matmill's terms.
#pragma once

#include <dlpack/dlpack.h>
#include <matmill/matmill.h>

namespace mm::python {

// The default type if matmill has no such type.
inline matmill_type type_of(DLDataType type) {
  if (type.lanes != 1) return MATMILL_TYPE_DEFAULT;
  switch (1000 * type.code + type.bits) {
    case 1000 * kDLFloat + 64: return MATMILL_F64;
    case 1000 * kDLFloat + 32: return MATMILL_F32;
    case 1000 * kDLFloat + 16: return MATMILL_F16;
    case 1000 * kDLBfloat + 16: return MATMILL_BF16;
    case 1000 * kDLFloat8_e4m3fn + 8: return MATMILL_E4M3;
    case 1000 * kDLFloat8_e5m2 + 8: return MATMILL_E5M2;
    case 1000 * kDLComplex + 64: return MATMILL_C64;
    case 1000 * kDLComplex + 128: return MATMILL_C128;
    case 1000 * kDLInt + 8: return MATMILL_I8;
    case 1000 * kDLInt + 32: return MATMILL_I32;
    case 1000 * kDLInt + 64: return MATMILL_I64;
    default: return MATMILL_TYPE_DEFAULT;
  }
}

inline char* first_entry(const DLTensor& tensor) {
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

}  // namespace mm::python
