find_package(nlohmann_json 3.9 REQUIRED)

matmill_layer(io
  arrays/array.cpp
  arrays/array_source.cpp
  arrays/decoding.cpp
  arrays/dense.cpp
  arrays/fixed_point.cpp
  arrays/records.cpp
  arrays/sparse.cpp
  checksum.cpp
  entry_sinks.cpp
  files/direct.cpp
  files/file.cpp
  files/file_state.cpp
  files/input_file.cpp
  files/journal.cpp
  files/output_file.cpp
  files/output_lock.cpp
  files/overwrite.cpp
  files/plain_copy.cpp
  files/temporary.cpp
  format.cpp
  formats/delimited/format.cpp
  formats/foreign.cpp
  formats/hdf5/format.cpp
  formats/matrix_market/format.cpp
  formats/module.cpp
  formats/npy.cpp
  formats/npz/format.cpp
  formats/plink.cpp
  formats/raw.cpp
  formats/registry.cpp
  formats/safetensors.cpp
  formats/text/write.cpp
  formats/vectors.cpp
  memory.cpp
  operand.cpp
  shards.cpp
  source.cpp)
target_link_libraries(matmill_io PUBLIC matmill_core PRIVATE matmill_gpu nlohmann_json::nlohmann_json)
# Otherwise g++ keeps their branches.
set_source_files_properties(arrays/decoding.cpp arrays/fixed_point.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
set_source_files_properties(formats/module.cpp PROPERTIES
  COMPILE_DEFINITIONS MATMILL_VERSION="${PROJECT_VERSION}")

add_subdirectory(formats)
