// Reads DLPack capsules.
#include "dlpack.hpp"

#include "module.hpp"

namespace mm::python {
namespace {

// The capsule is not consumed, so it goes on owning the tensor.
nb::tuple describe_capsule(const nb::capsule& capsule) {
  const DLTensor* tensor = nullptr;
  bool writable = true;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    const auto* managed = static_cast<const DLManagedTensorVersioned*>(capsule.data());
    if (managed->version.major == DLPACK_MAJOR_VERSION) tensor = &managed->dl_tensor;
    writable =
        tensor != nullptr &&
        (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) == 0;
  } else if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    tensor = &static_cast<const DLManagedTensor*>(capsule.data())->dl_tensor;
  }
  if (tensor == nullptr) throw nb::buffer_error("__dlpack__ gave no tensor of DLPack 0 or 1");

  nb::list shape;
  nb::list strides;
  std::int64_t dense = 1;
  for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
    shape.insert(0, tensor->shape[axis]);
    strides.insert(
        0, (tensor->strides != nullptr ? tensor->strides[axis] : dense) * (tensor->dtype.bits / 8));
    dense *= tensor->shape[axis];
  }
  const char* type = matmill_type_name(type_of(tensor->dtype));
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(first_entry(*tensor)),
                        type != nullptr ? type : "", nb::tuple(shape), nb::tuple(strides),
                        writable);
}

}  // namespace

void bind_dlpack(nb::module_& module) { module.def("describe_capsule", describe_capsule); }

}  // namespace mm::python
