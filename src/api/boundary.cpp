#include "api/boundary.hpp"

#include <array>
#include <new>

namespace mm {
namespace {

// A fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 2048> last_error{};

matmill_status record(matmill_status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace

const char* last_message() noexcept { return last_error.data(); }

matmill_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(MATMILL_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return record(MATMILL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(MATMILL_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

void check_struct_size(std::size_t size, std::string_view name) {
  if (size > sizeof(std::size_t) && size <= 4096 && size % alignof(std::size_t) == 0) return;
  fail(MATMILL_INVALID_ARGUMENT, "struct_size of {} is {}; set it to the struct's sizeof", name,
       size);
}

void check_unknown_fields(const void* value, std::size_t known, std::size_t size,
                          std::string_view name) {
  const auto* bytes = static_cast<const unsigned char*>(value);
  for (std::size_t offset = known; offset < size; ++offset) {
    if (bytes[offset] == 0) continue;
    fail(MATMILL_UNSUPPORTED, "{} sets a field, at byte {}, that matmill {} does not have", name,
         offset, MATMILL_VERSION);
  }
}

}  // namespace mm
