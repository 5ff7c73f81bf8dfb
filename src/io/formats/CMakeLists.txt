# libmatmill_io, which libmatmill loads from beside itself. Without its libraries it is left out.
find_path(MATMILL_HDF5_INCLUDE hdf5.h PATH_SUFFIXES hdf5/serial)
find_library(MATMILL_HDF5 NAMES hdf5 hdf5_serial NAMES_PER_DIR)
find_path(MATMILL_ZIP_INCLUDE zip.h)
find_library(MATMILL_ZIP zip)
find_path(MATMILL_ZLIB_INCLUDE zlib.h)
find_library(MATMILL_ZLIB z)
find_path(MATMILL_FAST_FLOAT_INCLUDE fast_float/fast_float.h)
foreach(part HDF5_INCLUDE HDF5 ZIP_INCLUDE ZIP ZLIB_INCLUDE ZLIB FAST_FLOAT_INCLUDE)
  if(NOT MATMILL_${part})
    message(NOTICE "matmill: MATMILL_${part} was not found, so there is no HDF5, .npz or text input")
    return()
  endif()
endforeach()

# Objects, since nothing refers to a format's ModulePart and an archive would leave it out.
add_library(matmill_io_formats OBJECT
  delimited/lines.cpp
  delimited/read.cpp
  delimited/sample.cpp
  delimited/short_cells.cpp
  delimited/table.cpp
  gzip.cpp
  hdf5/anndata.cpp
  hdf5/attributes.cpp
  hdf5/catalogue.cpp
  hdf5/chunks.cpp
  hdf5/dataset.cpp
  hdf5/decoding.cpp
  hdf5/library.cpp
  hdf5/lzf.cpp
  hdf5/read.cpp
  hdf5/write.cpp
  matrix_market/read.cpp
  npz/archive.cpp
  npz/read.cpp
  npz/write.cpp
  text/appender.cpp
  text/cell.cpp)
target_include_directories(matmill_io_formats SYSTEM PRIVATE
  ${MATMILL_HDF5_INCLUDE} ${MATMILL_ZIP_INCLUDE} ${MATMILL_ZLIB_INCLUDE} ${MATMILL_FAST_FLOAT_INCLUDE})
target_link_libraries(matmill_io_formats PUBLIC matmill_io
  PRIVATE ${MATMILL_HDF5} ${MATMILL_ZIP} ${MATMILL_ZLIB})

find_path(MATMILL_LZF_INCLUDE lzf.h PATH_SUFFIXES liblzf)
find_library(MATMILL_LZF lzf)
if(MATMILL_LZF_INCLUDE AND MATMILL_LZF)
  set_source_files_properties(hdf5/lzf.cpp PROPERTIES
    COMPILE_DEFINITIONS MATMILL_HAS_LZF INCLUDE_DIRECTORIES ${MATMILL_LZF_INCLUDE})
  target_link_libraries(matmill_io_formats PRIVATE ${MATMILL_LZF})
endif()

add_library(matmill_io_module MODULE module_entry.cpp)
target_compile_definitions(matmill_io_module PRIVATE MATMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(matmill_io_module PRIVATE matmill_io_formats)
matmill_exports(matmill_io_module ${PROJECT_SOURCE_DIR}/src/api/exports.map)
set_target_properties(matmill_io_module PROPERTIES OUTPUT_NAME matmill_io)
